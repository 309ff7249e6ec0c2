name: a namespace opts in
policies: [../../manifests/recipes/spot.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    nodeSelector: {example.com/capacity: spot}
    tolerations: [{key: example.com/capacity, operator: Equal, value: spot, effect: NoSchedule}]
---
name: a pod opts out
policies: [../../manifests/recipes/spot.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked, labels: {example.com/spot: "false"}}
  spec:
    containers: [{name: a, image: a}]
expect:
  unchanged: true
---
name: a DaemonSet pod is not narrowed
policies: [../../manifests/recipes/spot.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: o, uid: "1", controller: true}]}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    nodeSelector: null
    tolerations.0.value: spot
