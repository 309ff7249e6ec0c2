name: both labels
policies: [../../manifests/recipes/capacity.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    nodeSelector: {karpenter.sh/capacity-type: spot, kubernetes.io/arch: arm64}
---
name: the default, and no architecture
policies: [../../manifests/recipes/capacity.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    nodeSelector: {karpenter.sh/capacity-type: on-demand}
---
name: the pod's own choice stands
policies: [../../manifests/recipes/capacity.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked}
  spec:
    containers: [{name: a, image: a}]
    nodeSelector: {kubernetes.io/arch: amd64}
expect:
  fields:
    nodeSelector.kubernetes.io/arch: amd64
