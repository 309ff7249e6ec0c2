name: a preference and no requirement
policies: [../../manifests/recipes/prefer-pool.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    containers: [{name: a, image: a}]
expect:
  fields:
    affinity.nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 80, preference: {matchExpressions: [{key: example.com/pool, operator: In, values: [reserved]}]}}
