kind: Test
name: batch work goes to spot nodes
policies: [policy.yaml]
objects: [cluster.yaml]
pod: report.yaml
expect:
  fields:
    nodeSelector: {capacity: spot}
  nodes: [spot-1]
