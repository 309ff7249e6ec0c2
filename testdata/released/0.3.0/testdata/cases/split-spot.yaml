name: the default share
policies: [../../manifests/recipes/split-spot.yaml]
objects: [objects.yaml]
pod:
  kind: Deployment
  metadata: {name: web, namespace: marked}
  spec: {replicas: 10, template: {spec: {containers: [{name: a, image: a}]}}}
expect:
  split: {on-demand: 3, spot: 7}
---
name: a team's own share never goes into the floor
policies: [../../manifests/recipes/split-spot.yaml]
objects: [objects.yaml]
pod:
  kind: Deployment
  metadata: {name: web, namespace: marked}
  spec:
    replicas: 10
    template:
      metadata: {annotations: {example.com/spot-percent: "100"}}
      spec: {containers: [{name: a, image: a}]}
expect:
  split: {on-demand: 2, spot: 8}
