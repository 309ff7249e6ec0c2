apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
  name: podberth
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: podberth
  namespace: podberth
spec:
  hard:
    pods: "100"
  scopeSelector:
    matchExpressions:
    - operator: In
      scopeName: PriorityClass
      values:
      - system-cluster-critical
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podberth
  namespace: podberth
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podberth
  namespace: podberth
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podberth
rules:
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - podberth
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podberth-keptn
rules:
- apiGroups:
  - apps
  resources:
  - replicasets
  - deployments
  - statefulsets
  - daemonsets
  verbs:
  - get
- apiGroups:
  - argoproj.io
  resources:
  - rollouts
  verbs:
  - get
- apiGroups:
  - lifecycle.keptn.sh
  resources:
  - keptnworkloads
  verbs:
  - get
  - create
  - update
- apiGroups:
  - lifecycle.keptn.sh
  resources:
  - keptnappcreationrequests
  verbs:
  - get
  - create
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podberth-owners
rules:
- apiGroups:
  - apps
  resources:
  - replicasets
  - deployments
  - statefulsets
  - daemonsets
  verbs:
  - get
- apiGroups:
  - batch
  resources:
  - jobs
  - cronjobs
  verbs:
  - get
- apiGroups:
  - argoproj.io
  resources:
  - rollouts
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - replicationcontrollers
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podberth-reader
rules:
- apiGroups:
  - ""
  resources:
  - namespaces
  - nodes
  - pods
  - replicationcontrollers
  - persistentvolumes
  - persistentvolumeclaims
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - limitranges
  - resourcequotas
  - events
  verbs:
  - list
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
- apiGroups:
  - apps
  resources:
  - replicasets
  - deployments
  - statefulsets
  - daemonsets
  verbs:
  - get
  - list
- apiGroups:
  - batch
  resources:
  - jobs
  - cronjobs
  verbs:
  - get
  - list
- apiGroups:
  - argoproj.io
  resources:
  - rollouts
  verbs:
  - get
  - list
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - list
- apiGroups:
  - node.k8s.io
  resources:
  - runtimeclasses
  verbs:
  - list
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  - csinodes
  - volumeattachments
  verbs:
  - list
- apiGroups:
  - karpenter.sh
  resources:
  - nodepools
  verbs:
  - list
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinedeployments
  - machinesets
  - machinepools
  verbs:
  - list
- apiGroups:
  - ""
  resourceNames:
  - podberth-policy
  - podberth-fallback
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - podberth
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podberth
  namespace: podberth
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podberth
subjects:
- kind: ServiceAccount
  name: podberth
  namespace: podberth
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podberth
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podberth
subjects:
- kind: ServiceAccount
  name: podberth
  namespace: podberth
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podberth-keptn
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podberth-keptn
subjects:
- kind: ServiceAccount
  name: podberth
  namespace: podberth
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podberth-owners
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podberth-owners
subjects:
- kind: ServiceAccount
  name: podberth
  namespace: podberth
---
apiVersion: v1
data:
  policy.yaml: |
    apiVersion: podberth/v1
    kind: Policy
    rules:
      - name: spot
        when: {namespace: {labels: example.com/spot=true}}
        unless: {owner: {kinds: [StatefulSet]}}
        then:
          tolerations: [{key: capacity, value: spot, effect: NoSchedule}]
          nodeSelector: {capacity: spot}
      - name: gpu
        when: {resources: {nvidia.com/gpu: {above: 0}}}
        then:
          tolerations: [{key: nvidia.com/gpu, operator: Exists}]
          nodeSelector: {gpu: "true"}
kind: ConfigMap
metadata:
  annotations:
    podberth/version: 0.3.0
  name: podberth-policy
  namespace: podberth
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: podberth
  name: podberth
  namespace: podberth
spec:
  ports:
  - name: https
    port: 8443
    targetPort: 8443
  selector:
    app.kubernetes.io/name: podberth
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    podberth/ca-secret: podberth-tls
  labels:
    app.kubernetes.io/name: podberth
  name: podberth
  namespace: podberth
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: podberth
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podberth
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - preference:
              matchExpressions:
              - key: karpenter.sh/capacity-type
                operator: NotIn
                values:
                - spot
              - key: eks.amazonaws.com/capacityType
                operator: NotIn
                values:
                - SPOT
              - key: cloud.google.com/gke-spot
                operator: NotIn
                values:
                - "true"
              - key: cloud.google.com/gke-preemptible
                operator: NotIn
                values:
                - "true"
              - key: kubernetes.azure.com/scalesetpriority
                operator: NotIn
                values:
                - spot
            weight: 100
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: podberth
              topologyKey: kubernetes.io/hostname
            weight: 100
      containers:
      - args:
        - serve
        - --tls-cert=/etc/podberth/tls/tls.crt
        - --tls-key=/etc/podberth/tls/tls.key
        - --policy=/etc/podberth/policy
        - --receipts
        - --strict-receipts
        - --preset=keptn
        - --log-format=json
        image: registry.example.com/podberth:site
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          periodSeconds: 10
          timeoutSeconds: 5
        name: podberth
        ports:
        - containerPort: 8443
          name: https
        readinessProbe:
          httpGet:
            path: /readyz
            port: https
            scheme: HTTPS
          periodSeconds: 2
          timeoutSeconds: 2
        resources:
          limits:
            cpu: "2"
            memory: 256Mi
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/podberth/policy
          name: policy
          readOnly: true
        - mountPath: /etc/podberth/tls
          name: tls
          readOnly: true
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: podberth
      terminationGracePeriodSeconds: 30
      tolerations:
      - key: CriticalAddonsOnly
        operator: Exists
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: podberth
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - configMap:
          name: podberth-policy
        name: policy
      - name: tls
        secret:
          secretName: podberth-tls
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podberth
  namespace: podberth
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: podberth
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podberth
  namespace: podberth
spec:
  dnsNames:
  - podberth.podberth.svc
  issuerRef:
    name: podberth
  privateKey:
    algorithm: ECDSA
    size: 256
  secretName: podberth-tls
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podberth-ca
  namespace: podberth
spec:
  commonName: podberth CA
  duration: 87600h
  isCA: true
  issuerRef:
    name: podberth-self-signed
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
    size: 256
  secretName: podberth-ca
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podberth
  namespace: podberth
spec:
  ca:
    secretName: podberth-ca
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podberth-self-signed
  namespace: podberth
spec:
  selfSigned: {}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: podberth
  namespace: podberth
spec:
  groups:
  - name: podberth
    rules:
    - alert: PodberthDown
      annotations:
        summary: No replica is ready, so pods are refused or admitted unplaced.
      expr: absent(podberth_ready == 1)
      for: 2m
      labels:
        severity: critical
    - alert: PodberthCannotDecide
      annotations:
        summary: Reviews are left to the failure policy. The log has the cause.
      expr: sum(increase(podberth_reviews_total{outcome=~"unavailable|panicked"}[5m]))
        > 0
      for: 5m
      labels:
        severity: warning
    - alert: PodberthShedsLoad
      annotations:
        summary: Requests or connections are turned away.
      expr: sum by (reason) (increase(podberth_shed_total[5m])) > 0
      for: 10m
      labels:
        severity: warning
    - alert: PodberthCacheStale
      annotations:
        summary: Pods are placed by old namespace labels.
      expr: podberth_namespace_cache_age_seconds > 120
      for: 2m
      labels:
        severity: warning
    - alert: PodberthReloadFailed
      annotations:
        summary: The last good policy or certificate stands in for a bad one. A restart
          would fail.
      expr: podberth_reload_ok == 0
      for: 5m
      labels:
        severity: warning
    - alert: PodberthCertificateExpires
      annotations:
        summary: A certificate expires within 14 days.
      expr: podberth_certificate_expiry_timestamp_seconds - time() < 14 * 86400
      for: 1h
      labels:
        severity: warning
    - alert: PodberthRegistrationGap
      annotations:
        summary: The registrations fall short of what the policy needs. The log says
          how.
      expr: podberth_registration_gaps > 0
      for: 10m
      labels:
        severity: warning
    - alert: PodberthSplitStalls
      annotations:
        summary: Pods wait at the split's gate. Their Events say why, and podberth
          ungate lets them go.
      expr: podberth_split_oldest_gate_seconds > 60
      for: 1m
      labels:
        severity: critical
    - alert: PodberthSplitDegraded
      annotations:
        summary: A split's pods all go to its first pool. The log has the cause.
      expr: podberth_split_ready == 0
      for: 5m
      labels:
        severity: warning
    - alert: PodberthPoolUnschedulable
      annotations:
        summary: A split's pods get no node in their pool. podberth pending says why.
      expr: max by (rule, pool) (podberth_split_unschedulable_pods) > 0
      for: 2m
      labels:
        severity: warning
    - alert: PodberthPodsFellBack
      annotations:
        summary: A pool was full, and its pods went to another. podberth rebalance
          brings them back.
      expr: sum by (rule, pool) (increase(podberth_split_fallbacks_total[30m])) >
        0
      labels:
        severity: info
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: podberth
  namespace: podberth
spec:
  endpoints:
  - honorLabels: true
    path: /metrics
    port: https
    scheme: https
    tlsConfig:
      ca:
        secret:
          key: ca.crt
          name: podberth-tls
      serverName: podberth.podberth.svc
  selector:
    matchLabels:
      app.kubernetes.io/name: podberth
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
    cert-manager.io/inject-ca-from: podberth/podberth
  labels:
    admissions.enforcer/disabled: "true"
  name: podberth
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: podberth
      namespace: podberth
      path: /mutate
      port: 8443
  failurePolicy: Fail
  name: place.podberth.svc
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - podberth
      - kube-system
      - network
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
    scope: '*'
  sideEffects: NoneOnDryRun
  timeoutSeconds: 10
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
    cert-manager.io/inject-ca-from: podberth/podberth
  labels:
    admissions.enforcer/disabled: "true"
  name: podberth
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: podberth
      namespace: podberth
      path: /validate
      port: 8443
  failurePolicy: Fail
  matchConditions:
  - expression: request.operation != 'UPDATE' || request.resource.resource != 'pods'
      || object.spec != oldObject.spec || object.metadata.?labels != oldObject.metadata.?labels
      || object.metadata.?annotations != oldObject.metadata.?annotations
    name: new-or-changed
  name: pods.podberth.svc
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - podberth
      - kube-system
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - pods
    scope: '*'
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - pods/ephemeralcontainers
    - pods/resize
    scope: '*'
  sideEffects: None
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: podberth
      namespace: podberth
      path: /validate
      port: 8443
  failurePolicy: Fail
  name: namespaces.podberth.svc
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - podberth
      - kube-system
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - namespaces
    - namespaces/status
    - namespaces/finalize
    scope: '*'
  sideEffects: None
  timeoutSeconds: 7
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: podberth
      namespace: podberth
      path: /validate
      port: 8443
  failurePolicy: Ignore
  matchConditions:
  - expression: object.metadata.name == 'podberth-policy'
    name: the-policy
  name: policy.podberth.svc
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: In
      values:
      - podberth
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - configmaps
    scope: '*'
  sideEffects: None
  timeoutSeconds: 5
