name: both of a pod's terms are narrowed
policies: [../../manifests/recipes/zone.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked}
  spec:
    containers: [{name: a, image: a}]
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions: [{key: disk, operator: Exists}]
            - matchFields: [{key: metadata.name, operator: In, values: [one]}]
expect:
  fields:
    affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms:
      - matchExpressions: [{key: disk, operator: Exists}, {key: topology.kubernetes.io/zone, operator: In, values: [north]}]
      - matchFields: [{key: metadata.name, operator: In, values: [one]}]
        matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [north]}]
---
name: any vendor's GPU
policies: [../../manifests/recipes/zone.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a, resources: {limits: {amd.com/gpu: 1}}}]
expect:
  fields:
    affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms:
      - matchExpressions: [{key: example.com/gpu-health, operator: NotIn, values: [failed, testing]}]
