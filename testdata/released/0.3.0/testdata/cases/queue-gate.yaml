name: after its own gate
policies: [../../manifests/recipes/queue-gate.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked}
  spec:
    containers: [{name: a, image: a}]
    schedulingGates: [{name: own}]
expect:
  fields:
    schedulingGates: [{name: own}, {name: example.com/queue}]
    labels: {example.com/queue: slow}
---
name: a pod with a node is not gated
policies: [../../manifests/recipes/queue-gate.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked}
  spec:
    containers: [{name: a, image: a}]
    nodeName: one
expect:
  fields:
    schedulingGates: null
  warnings: [has a nodeName]
