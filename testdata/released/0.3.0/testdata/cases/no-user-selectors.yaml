name: an operating system
policies: [../../manifests/recipes/no-user-selectors.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    nodeSelector: {kubernetes.io/os: linux}
expect:
  unchanged: true
---
name: a pool
policies: [../../manifests/recipes/no-user-selectors.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    nodeSelector: {example.com/pool: gold}
expect:
  denied: the platform chooses nodes
