name: a listed one, beside Kubernetes' own
policies: [../../manifests/recipes/toleration-allow-list.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    tolerations: [{key: example.com/preemptible, operator: Exists}]
expect:
  unchanged: true
---
name: one for everything
policies: [../../manifests/recipes/toleration-allow-list.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    tolerations: [{operator: Exists}]
expect:
  denied: not on the allow-list
