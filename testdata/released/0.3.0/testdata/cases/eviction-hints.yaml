name: a Job's pod
policies: [../../manifests/recipes/eviction-hints.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: o, uid: "1", controller: true}]}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    annotations: {karpenter.sh/do-not-disrupt: "true", cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
---
name: a scratch volume
policies: [../../manifests/recipes/eviction-hints.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
    volumes: [{name: tmp, emptyDir: {}}]
expect:
  fields:
    annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
