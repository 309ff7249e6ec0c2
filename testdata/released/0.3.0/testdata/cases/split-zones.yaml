name: seven pods over three zones
policies: [../../manifests/recipes/split-zones.yaml]
pod:
  kind: StatefulSet
  metadata: {name: web}
  spec:
    replicas: 7
    template:
      metadata: {labels: {example.com/zones: even}}
      spec: {containers: [{name: a, image: a}]}
expect:
  split: {a: 3, b: 2, c: 2}
