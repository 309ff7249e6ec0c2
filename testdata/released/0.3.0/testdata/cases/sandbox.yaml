name: sandboxed
policies: [../../manifests/recipes/sandbox.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    runtimeClassName: gvisor
---
name: another runtime
policies: [../../manifests/recipes/sandbox.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked}
  spec:
    containers: [{name: a, image: a}]
    runtimeClassName: runc
expect:
  denied: must be "gvisor"
---
name: a pod that claims to be a mirror is not edited, and is refused
policies: [../../manifests/recipes/sandbox.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked, annotations: {kubernetes.io/config.mirror: x}}
  spec:
    containers: [{name: a, image: a}]
    nodeName: one
expect:
  denied: must use the runtime class gvisor
