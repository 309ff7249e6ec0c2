apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata: {name: batch, labels: {example.com/spot: "true"}, annotations: {example.com/tolerations: nvidia.com/gpu}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: v1
    kind: Node
    metadata: {name: main-1, labels: {capacity: fixed}}
    status: {allocatable: {cpu: "4", memory: 16Gi}}
  - apiVersion: v1
    kind: Node
    metadata: {name: main-2, labels: {capacity: fixed}}
    status: {allocatable: {cpu: "4", memory: 16Gi}}
  - apiVersion: v1
    kind: Node
    metadata: {name: spot-1, labels: {capacity: spot}}
    spec: {taints: [{key: capacity, value: spot, effect: NoSchedule}]}
    status: {allocatable: {cpu: "4", memory: 16Gi}}
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu-1, labels: {capacity: fixed, gpu: "true"}}
    spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
    status: {allocatable: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "2"}}
---
# Without this, podberth could not tell that the nodes are empty.
apiVersion: v1
kind: PodList
items: []
