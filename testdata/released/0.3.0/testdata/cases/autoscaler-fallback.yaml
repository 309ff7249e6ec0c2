name: ten pods, while there is room
policies: [../../manifests/recipes/autoscaler-fallback.yaml]
objects: [{kind: Namespace, metadata: {name: shop, labels: {example.com/spot: "true"}}}]
pod:
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec:
    replicas: 10
    template:
      spec: {containers: [{name: a, image: a}]}
expect:
  split: {steady: 3, cheap: 7}
