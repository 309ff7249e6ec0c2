name: a Job's pod
policies: [../../manifests/recipes/batch-scheduler.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: o, uid: "1", controller: true}]}
  spec:
    containers: [{name: a, image: a}]
    schedulerName: default-scheduler
expect:
  fields:
    schedulerName: volcano
---
name: one that names a scheduler
policies: [../../manifests/recipes/batch-scheduler.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: o, uid: "1", controller: true}]}
  spec:
    containers: [{name: a, image: a}]
    schedulerName: other
expect:
  unchanged: true
---
name: a gang's pod
policies: [../../manifests/recipes/batch-scheduler.yaml]
objects: [objects.yaml]
pod:
  kind: Job
  metadata: {name: j, namespace: plain}
  spec:
    template:
      spec:
        containers: [{name: a, image: a}]
        schedulingGroup: {podGroupName: gang}
expect:
  unchanged: true
