name: a Job's pods begin on spot
policies: [../../manifests/recipes/jobs-on-spot.yaml]
objects: [{kind: Namespace, metadata: {name: reports, labels: {example.com/batch: "true"}}}]
pod:
  kind: Job
  metadata: {name: nightly, namespace: reports}
  spec:
    parallelism: 4
    template:
      spec: {containers: [{name: a, image: a}]}
expect:
  split: {spot: 4, overflow: 0}
