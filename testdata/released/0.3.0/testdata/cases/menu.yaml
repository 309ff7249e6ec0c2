name: the default
policies: [../../manifests/recipes/menu.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.0.matchExpressions.0.values: [general]
---
name: two choices
policies: [../../manifests/recipes/menu.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain, annotations: {example.com/pools: "memory, compute"}}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.0.matchExpressions.0.values: [memory, compute]
---
name: not on the menu
policies: [../../manifests/recipes/menu.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain, annotations: {example.com/pools: gold}}
  spec:
    containers: [{name: a, image: a}]
expect:
  denied: is not one of [compute, general, memory]
