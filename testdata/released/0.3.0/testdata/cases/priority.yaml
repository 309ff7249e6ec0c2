name: in place of the cluster's default
policies: [../../manifests/recipes/priority.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: marked}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    priorityClassName: production
---
name: refused elsewhere
policies: [../../manifests/recipes/priority.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    priorityClassName: production
expect:
  denied: is for production namespaces
---
name: a gang's pod
policies: [../../manifests/recipes/priority.yaml]
objects: [objects.yaml]
pod:
  kind: Job
  metadata: {name: j, namespace: marked}
  spec:
    template:
      spec:
        containers: [{name: a, image: a}]
        schedulingGroup: {podGroupName: gang}
expect:
  unchanged: true
