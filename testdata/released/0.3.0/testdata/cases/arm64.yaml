name: every image is built for it
policies: [../../manifests/recipes/arm64.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: registry.example.com/multi-arch/a}]
expect:
  fields:
    nodeSelector: {kubernetes.io/arch: arm64}
---
name: one is not
policies: [../../manifests/recipes/arm64.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: registry.example.com/multi-arch/a}, {name: b, image: b}]
expect:
  unchanged: true
---
name: its own choice
policies: [../../manifests/recipes/arm64.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: registry.example.com/multi-arch/a}]
    nodeSelector: {kubernetes.io/arch: amd64}
expect:
  unchanged: true
