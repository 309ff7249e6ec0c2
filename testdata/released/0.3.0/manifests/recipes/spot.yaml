# Pods that opt in, or whose namespace does, go to spot nodes. A pod can opt out again.
# The nodes are labelled and tainted example.com/capacity=spot.
apiVersion: podberth/v1
kind: Policy
name: spot
rules:
  - name: opted-in
    when:
      - pod: {labels: example.com/spot=true}
      - namespace: {labels: example.com/spot=true}
    unless:
      pod: {labels: example.com/spot=false}
    then:
      tolerations: [{key: example.com/capacity, operator: Equal, value: spot, effect: NoSchedule}]
      nodeSelector: {example.com/capacity: spot}
