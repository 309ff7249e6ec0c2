# Two nodes whose GPUs are published as devices, and three pods that wait for one.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: ml}}
  - {apiVersion: v1, kind: Node, metadata: {name: gpu-1}, status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}}
  - {apiVersion: v1, kind: Node, metadata: {name: gpu-2}, status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}}
  - apiVersion: resource.k8s.io/v1
    kind: DeviceClass
    metadata: {name: gpu}
    spec: {selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]}
  - apiVersion: resource.k8s.io/v1
    kind: ResourceSlice
    metadata: {name: gpu-1}
    spec:
      driver: gpu.example.com
      nodeName: gpu-1
      pool: {name: gpu-1, generation: 1, resourceSliceCount: 1}
      devices: [{name: gpu-0, attributes: {model: {string: a100}}}]
  - apiVersion: resource.k8s.io/v1
    kind: ResourceSlice
    metadata: {name: gpu-2}
    spec:
      driver: gpu.example.com
      nodeName: gpu-2
      pool: {name: gpu-2, generation: 1, resourceSliceCount: 1}
      devices: [{name: gpu-0, attributes: {model: {string: t4}}}]
  - apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: notebook, namespace: ml}
    spec:
      devices:
        requests:
          - name: gpu
            exactly:
              deviceClassName: gpu
              count: 1
              selectors: [{cel: {expression: 'device.attributes["gpu.example.com"].model == "a100"'}}]
    status:
      allocation:
        devices: {results: [{request: gpu, driver: gpu.example.com, pool: gpu-1, device: gpu-0}]}
        nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [gpu-1]}]}]}
      reservedFor: [{resource: pods, name: notebook, uid: u1}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: notebook, namespace: ml}
    spec:
      nodeName: gpu-1
      resourceClaims: [{name: gpu, resourceClaimName: notebook}]
      containers: [{name: app, image: example.com/app:1.0}]
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: train, namespace: ml}
    spec:
      devices:
        requests:
          - name: gpu
            exactly:
              deviceClassName: gpu
              count: 1
              selectors: [{cel: {expression: 'device.attributes["gpu.example.com"].model == "a100"'}}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: train, namespace: ml}
    spec:
      resourceClaims: [{name: gpu, resourceClaimName: train}]
      containers: [{name: app, image: example.com/app:1.0}]
    status:
      phase: Pending
      conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: "0/2 nodes are available: 2 cannot allocate all claims."}]
  - apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: render, namespace: ml}
    spec:
      devices:
        requests:
          - name: gpu
            exactly:
              deviceClassName: gpu
              count: 2
              selectors: [{cel: {expression: 'device.attributes["gpu.example.com"].model == "t4"'}}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: render, namespace: ml}
    spec:
      resourceClaims: [{name: gpu, resourceClaimName: render}]
      containers: [{name: app, image: example.com/app:1.0}]
    status:
      phase: Pending
      conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: "0/2 nodes are available: 2 cannot allocate all claims."}]
  - apiVersion: resource.k8s.io/v1
    kind: ResourceClaim
    metadata: {name: infer, namespace: ml}
    spec:
      devices:
        requests:
          - name: gpu
            exactly:
              deviceClassName: gpu
              count: 1
              selectors: [{cel: {expression: 'device.attributes["gpu.example.com"].model == "h100"'}}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: infer, namespace: ml}
    spec:
      resourceClaims: [{name: gpu, resourceClaimName: infer}]
      containers: [{name: app, image: example.com/app:1.0}]
    status:
      phase: Pending
      conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: "0/2 nodes are available: 2 cannot allocate all claims."}]
