name: by its own name
policies: [../../manifests/recipes/spread.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain, labels: {app.kubernetes.io/name: web}}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    topologySpreadConstraints.0.labelSelector: {matchLabels: {app.kubernetes.io/name: web}}
    affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution.0.weight: 50
---
name: the pod's own zone constraint stands
policies: [../../manifests/recipes/spread.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain, labels: {app.kubernetes.io/name: web}}
  spec:
    containers: [{name: a, image: a}]
    topologySpreadConstraints: [{maxSkew: 2, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}]
expect:
  fields:
    topologySpreadConstraints: [{maxSkew: 2, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}]
