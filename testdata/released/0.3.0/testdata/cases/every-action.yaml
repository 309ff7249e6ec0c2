name: a pod with classes and variables of its own
policies: [../every-action.yaml]
objects: [objects.yaml]
pod:
  metadata: {name: p, namespace: plain}
  spec:
    runtimeClassName: runc
    initContainers: [{name: i, image: a}]
    containers: [{name: a, image: a, env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]
expect:
  fields:
    labels: {example.com/a: "1.10"}
    containers.0.env: [{name: A, value: b}, {name: EMPTY}]
    initContainers.0.env: [{name: A, value: b}, {name: EMPTY}]
    priorityClassName: production
    runtimeClassName: gvisor
