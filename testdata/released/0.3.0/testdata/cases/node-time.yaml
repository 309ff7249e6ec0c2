name: an hour in place of the default
policies: [../../manifests/recipes/node-time.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: o, uid: "1", controller: true}]}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    tolerations:
      - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 3600}
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 3600}
---
name: six days
policies: [../../manifests/recipes/node-time.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain, labels: {example.com/days: "6"}}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    tolerations:
      - {key: example.com/days-left, operator: Equal, value: "7", effect: NoSchedule}
      - {key: example.com/days-left, operator: Equal, value: "6", effect: NoSchedule}
---
name: not a number
policies: [../../manifests/recipes/node-time.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain, labels: {example.com/days: week}}
  spec:
    containers: [{name: a, image: a}]
expect:
  denied: '"week" is not an integer'
