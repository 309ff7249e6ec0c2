# A small cluster that is nearly full, in the form that `kubectl get -A -o yaml` gives.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: v1
    kind: Node
    metadata: {name: main-1, labels: {capacity: fixed, topology.kubernetes.io/zone: a}}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: main-2, labels: {capacity: fixed, topology.kubernetes.io/zone: b}}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: spot-1, labels: {capacity: spot, topology.kubernetes.io/zone: a}}
    spec: {taints: [{key: capacity, value: spot, effect: NoSchedule}]}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web, namespace: shop}
    spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}
    status: {currentHealthy: 2, desiredHealthy: 2, disruptionsAllowed: 0, expectedPods: 2}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: app, image: example.com/app:1.0, resources: {requests: {cpu: 2600m}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-5d9c7-h2x8k
      namespace: shop
      labels: {app: web, pod-template-hash: 5d9c7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d9c7, controller: true}]
    spec:
      nodeName: main-1
      containers: [{name: app, image: example.com/app:1.0, resources: {requests: {cpu: 2600m}}}]
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-5d9c7-p4wzn
      namespace: shop
      labels: {app: web, pod-template-hash: 5d9c7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d9c7, controller: true}]
    spec:
      nodeName: main-2
      containers: [{name: app, image: example.com/app:1.0, resources: {requests: {cpu: 2600m}}}]
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: debug
      namespace: shop
      labels: {app: debug}
    spec:
      nodeName: main-1
      containers: [{name: app, image: example.com/app:1.0, resources: {requests: {cpu: 100m}}}]
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: search-5d9c7-b7t9m
      namespace: shop
      labels: {app: search, pod-template-hash: 5d9c7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-5d9c7, controller: true}]
    spec:
      containers: [{name: app, image: example.com/app:1.0, resources: {requests: {cpu: 2}}}]
    status:
      phase: Pending
      conditions:
        - type: PodScheduled
          status: "False"
          reason: Unschedulable
          message: "0/3 nodes are available: 1 node(s) had untolerated taint {capacity: spot}, 2 Insufficient cpu."
  - apiVersion: v1
    kind: Pod
    metadata:
      name: search-5d9c7-r5vqd
      namespace: shop
      labels: {app: search, pod-template-hash: 5d9c7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-5d9c7, controller: true}]
    spec:
      containers: [{name: app, image: example.com/app:1.0, resources: {requests: {cpu: 2}}}]
    status:
      phase: Pending
      conditions:
        - type: PodScheduled
          status: "False"
          reason: Unschedulable
          message: "0/3 nodes are available: 1 node(s) had untolerated taint {capacity: spot}, 2 Insufficient cpu."
  - apiVersion: v1
    kind: Pod
    metadata:
      name: mail-5d9c7-k8jsl
      namespace: shop
      labels: {app: mail, pod-template-hash: 5d9c7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: mail-5d9c7, controller: true}]
    spec:
      nodeSelector: {capacity: spot}
      containers: [{name: app, image: example.com/app:1.0, resources: {requests: {cpu: 100m}}}]
    status:
      phase: Pending
      conditions:
        - type: PodScheduled
          status: "False"
          reason: Unschedulable
          message: "0/3 nodes are available: 1 node(s) had untolerated taint {capacity: spot}, 2 node(s) didn't match Pod's node affinity/selector."
