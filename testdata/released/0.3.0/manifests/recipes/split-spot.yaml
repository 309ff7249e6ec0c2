# Most of a Deployment on spot nodes, and at least two pods on demand. A team sets its own share with the
# annotation example.com/spot-percent, on its pods or its namespace. It needs components/split.
apiVersion: podberth/v1
kind: Policy
name: split-spot
values:
  percent:
    from:
      - pod.annotations['example.com/spot-percent']
      - namespace.annotations['example.com/spot-percent']
    default: "70"
rules:
  - name: cheap
    when:
      namespace: {labels: example.com/spot=true}
      owner: {kinds: [ReplicaSet]}
    then:
      split:
        - name: on-demand
          atLeast: 2
          nodeSelector: {karpenter.sh/capacity-type: on-demand}
        - name: spot
          percent: $(percent)
          nodeSelector: {karpenter.sh/capacity-type: spot}
          tolerations: [{key: example.com/spot, operator: Exists}]
