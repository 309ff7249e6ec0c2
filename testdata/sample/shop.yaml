# A shop on eight nodes in three zones. Nothing in it is stuck.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: v1
    kind: Node
    metadata: {name: main-a1, labels: {agentpool: main, topology.kubernetes.io/zone: a}}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: main-a2, labels: {agentpool: main, topology.kubernetes.io/zone: a}}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: main-b1, labels: {agentpool: main, topology.kubernetes.io/zone: b}}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: main-b2, labels: {agentpool: main, topology.kubernetes.io/zone: b}}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: main-c1, labels: {agentpool: main, topology.kubernetes.io/zone: c}}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: main-c2, labels: {agentpool: main, topology.kubernetes.io/zone: c}}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: spot-a1, labels: {agentpool: spot, topology.kubernetes.io/zone: a, karpenter.sh/capacity-type: spot}}
    spec: {taints: [{key: spot, effect: NoSchedule}]}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: spot-b1, labels: {agentpool: spot, topology.kubernetes.io/zone: b, karpenter.sh/capacity-type: spot}}
    spec: {taints: [{key: spot, effect: NoSchedule}]}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop, uid: web}
    spec:
      replicas: 6
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: &web
          containers: [{name: app, image: example.com/web:1.0, resources: {requests: {cpu: "1", memory: 1Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata: &web-pod
      name: web-5d9c7-0
      namespace: shop
      labels: {app: web, pod-template-hash: 5d9c7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d9c7, controller: true}]
    spec: {<<: *web, nodeName: main-a1}
    status: &ready {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-5d9c7-1}, spec: {<<: *web, nodeName: main-a2}, status: *ready}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-5d9c7-2}, spec: {<<: *web, nodeName: main-b1}, status: *ready}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-5d9c7-3}, spec: {<<: *web, nodeName: main-b2}, status: *ready}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-5d9c7-4}, spec: {<<: *web, nodeName: main-c1}, status: *ready}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-5d9c7-5}, spec: {<<: *web, nodeName: main-c2}, status: *ready}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: checkout, namespace: shop, uid: checkout}
    spec:
      replicas: 3
      selector: {matchLabels: {app: checkout}}
      template:
        metadata: {labels: {app: checkout}}
        spec: &checkout
          containers: [{name: app, image: example.com/checkout:1.0, resources: {requests: {cpu: "1", memory: 1Gi}}}]
          topologySpreadConstraints:
            - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: checkout}}}
  - apiVersion: v1
    kind: Pod
    metadata: &checkout-pod
      name: checkout-5d9c7-0
      namespace: shop
      labels: {app: checkout, pod-template-hash: 5d9c7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: checkout-5d9c7, controller: true}]
    spec: {<<: *checkout, nodeName: main-a1}
    status: *ready
  - {apiVersion: v1, kind: Pod, metadata: {<<: *checkout-pod, name: checkout-5d9c7-1}, spec: {<<: *checkout, nodeName: main-b1}, status: *ready}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *checkout-pod, name: checkout-5d9c7-2}, spec: {<<: *checkout, nodeName: main-c1}, status: *ready}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: search, namespace: shop, uid: search}
    spec:
      replicas: 3
      selector: {matchLabels: {app: search}}
      template:
        metadata: {labels: {app: search}}
        spec: &search
          containers: [{name: app, image: example.com/search:1.0, resources: {requests: {cpu: "1500m", memory: 1Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata: &search-pod
      name: search-5d9c7-0
      namespace: shop
      labels: {app: search, pod-template-hash: 5d9c7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-5d9c7, controller: true}]
    spec: {<<: *search, nodeName: main-a2}
    status: *ready
  - {apiVersion: v1, kind: Pod, metadata: {<<: *search-pod, name: search-5d9c7-1}, spec: {<<: *search, nodeName: main-b2}, status: *ready}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *search-pod, name: search-5d9c7-2}, spec: {<<: *search, nodeName: main-c2}, status: *ready}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: mail, namespace: shop, uid: mail}
    spec:
      replicas: 1
      selector: {matchLabels: {app: mail}}
      template:
        metadata: {labels: {app: mail}}
        spec: &mail
          containers: [{name: app, image: example.com/mail:1.0, resources: {requests: {cpu: "500m", memory: 1Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata: &mail-pod
      name: mail-5d9c7-0
      namespace: shop
      labels: {app: mail, pod-template-hash: 5d9c7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: mail-5d9c7, controller: true}]
    spec: {<<: *mail, nodeName: main-b1}
    status: *ready
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: images, namespace: shop, uid: images}
    spec:
      replicas: 2
      selector: {matchLabels: {app: images}}
      template:
        metadata: {labels: {app: images}}
        spec: &images
          containers: [{name: app, image: example.com/images:1.0, resources: {requests: {cpu: "1", memory: 1Gi}}}]
          tolerations: [{key: spot, operator: Exists}]
  - apiVersion: v1
    kind: Pod
    metadata: &images-pod
      name: images-5d9c7-0
      namespace: shop
      labels: {app: images, pod-template-hash: 5d9c7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: images-5d9c7, controller: true}]
    spec: {<<: *images, nodeName: spot-a1}
    status: *ready
  - {apiVersion: v1, kind: Pod, metadata: {<<: *images-pod, name: images-5d9c7-1}, spec: {<<: *images, nodeName: spot-b1}, status: *ready}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: mail, namespace: shop}
    spec: {minAvailable: 1, selector: {matchLabels: {app: mail}}}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web, namespace: shop}
    spec: {minReplicas: 6, maxReplicas: 20, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
