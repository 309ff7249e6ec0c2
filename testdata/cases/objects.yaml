# What the recipes' cases run against, here and on a real API server.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: plain}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: ci, labels: {example.com/ci: "true"}}}
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: marked
      labels:
        example.com/spot: "true"
        example.com/capacity: spot
        example.com/arch: arm64
        example.com/tenant: red
        example.com/zone: north
        example.com/tier: production
        example.com/trust: none
        example.com/queue: slow
        example.com/cost-centre: "42"
        example.com/team: platform
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: cluster-default}, value: 1, globalDefault: true}
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: production}, value: 1000, preemptionPolicy: Never}
  - apiVersion: node.k8s.io/v1
    kind: RuntimeClass
    metadata: {name: gvisor}
    handler: runsc
    overhead: {podFixed: {cpu: 100m}}
    scheduling: {nodeSelector: {example.com/sandbox: "true"}}
  - {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: runc}, handler: runc, overhead: {podFixed: {cpu: 10m}}}
