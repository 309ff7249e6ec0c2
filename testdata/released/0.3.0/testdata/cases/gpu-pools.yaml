name: four GPUs
policies: [../../manifests/recipes/gpu-pools.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a, resources: {limits: {nvidia.com/gpu: 4}}}]
expect:
  fields:
    nodeSelector: {example.com/pool: gpu-large}
---
name: a GPU in an init container only
policies: [../../manifests/recipes/gpu-pools.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    initContainers: [{name: i, image: a, resources: {limits: {nvidia.com/gpu: 1}}}]
expect:
  fields:
    nodeSelector: {example.com/pool: gpu-small}
---
name: CPUs asked for by the pod as a whole
policies: [../../manifests/recipes/gpu-pools.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    resources: {requests: {cpu: 16}}
expect:
  fields:
    nodeSelector: {example.com/pool: cpu-large}
---
name: a small pod
policies: [../../manifests/recipes/gpu-pools.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a, resources: {limits: {cpu: 0.5}}}]
expect:
  unchanged: true
