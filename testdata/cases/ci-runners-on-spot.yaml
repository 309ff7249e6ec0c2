name: a runner's pod, which has no controller, begins on spot
policies: [../../manifests/recipes/ci-runners-on-spot.yaml]
objects: [{kind: Namespace, metadata: {name: ci, labels: {example.com/ci: "true"}}}]
pod:
  metadata: {name: runner-1, namespace: ci}
  spec: {containers: [{name: a, image: a}]}
expect:
  split: {spot: 1}
