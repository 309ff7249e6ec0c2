name: a runner's pod, which has no controller, begins on spot
policies: [../../manifests/recipes/ci-runners-on-spot.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: runner-1, namespace: ci}
  spec: {containers: [{name: a, image: a}]}
expect:
  split: {spot: 1, overflow: 0}
