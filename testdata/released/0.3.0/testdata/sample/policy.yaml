apiVersion: podberth/v1
kind: Policy
rules:
  - name: spot
    when: {namespace: {labels: example.com/spot=true}}
    unless: {owner: {kinds: [StatefulSet]}}
    then:
      tolerations: [{key: capacity, value: spot, effect: NoSchedule}]
      nodeSelector: {capacity: spot}
  - name: gpu
    when: {resources: {nvidia.com/gpu: {above: 0}}}
    then:
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      nodeSelector: {gpu: "true"}
