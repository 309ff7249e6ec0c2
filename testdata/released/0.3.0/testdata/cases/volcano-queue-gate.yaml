name: opted in
policies: [../../manifests/recipes/volcano-queue-gate.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain, annotations: {scheduling.volcano.sh/queue-allocation-gate: "true"}}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    schedulingGates: [{name: scheduling.volcano.sh/queue-allocation-gate}]
---
name: not opted in
policies: [../../manifests/recipes/volcano-queue-gate.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
expect:
  unchanged: true
