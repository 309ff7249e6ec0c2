name: a toleration with no key
policies: [../../manifests/recipes/reserved-nodes.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    tolerations: [{operator: Exists}]
expect:
  denied: control plane's taint
---
name: a node name
policies: [../../manifests/recipes/reserved-nodes.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    nodeName: one
expect:
  denied: bypasses the scheduler
---
name: an ordinary pod
policies: [../../manifests/recipes/reserved-nodes.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
expect:
  unchanged: true
