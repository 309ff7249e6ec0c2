name: a claim from a template
policies: [../../manifests/recipes/gpu-claims.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    resourceClaims: [{name: c, resourceClaimTemplateName: one-gpu}]
expect:
  fields:
    tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
---
name: another device
policies: [../../manifests/recipes/gpu-claims.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    resourceClaims: [{name: c, resourceClaimName: nic}]
expect:
  unchanged: true
