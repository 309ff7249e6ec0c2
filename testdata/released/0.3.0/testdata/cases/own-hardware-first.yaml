name: ten pods, while there is room
policies: [../../manifests/recipes/own-hardware-first.yaml]
objects: [{kind: Namespace, metadata: {name: shop, labels: {example.com/burst: "true"}}}]
pod:
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec:
    replicas: 10
    template:
      spec: {containers: [{name: a, image: a}]}
expect:
  split: {own: 10, cloud: 0}
