apiVersion: apps/v1
kind: Deployment
metadata:
  name: podberth
  namespace: podberth
  labels: {app.kubernetes.io/name: podberth}
  # components/prometheus reads this.
  annotations: {podberth/ca-secret: podberth-certs}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: podberth}
  template:
    metadata:
      labels: {app.kubernetes.io/name: podberth}
    spec:
      serviceAccountName: podberth
      terminationGracePeriodSeconds: 30
      nodeSelector: {kubernetes.io/os: linux}
      priorityClassName: system-cluster-critical
      # Not every taint: that would let it onto tenants' nodes, and back onto one that is being drained.
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      # Preferences, so that a cluster of one node still runs both replicas.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: podberth}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: karpenter.sh/capacity-type, operator: NotIn, values: [spot]}
                  - {key: eks.amazonaws.com/capacityType, operator: NotIn, values: [SPOT]}
                  - {key: cloud.google.com/gke-spot, operator: NotIn, values: ["true"]}
                  - {key: cloud.google.com/gke-preemptible, operator: NotIn, values: ["true"]}
                  - {key: kubernetes.azure.com/scalesetpriority, operator: NotIn, values: [spot]}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: podberth}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: podberth
          image: podberth
          imagePullPolicy: IfNotPresent
          # components/own-certificate replaces the second and third by position.
          args:
            - serve
            - --cert-secret=podberth-certs
            - --registration=podberth
            - --policy=/etc/podberth/policy
            - --receipts
          ports:
            - {name: https, containerPort: 8443}
          readinessProbe:
            httpGet: {scheme: HTTPS, path: /readyz, port: https}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {scheme: HTTPS, path: /healthz, port: https}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {cpu: "2", memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/podberth/policy, readOnly: true}
      volumes:
        - name: policy
          configMap: {name: podberth-policy}
---
apiVersion: v1
kind: Service
metadata:
  name: podberth
  namespace: podberth
  labels: {app.kubernetes.io/name: podberth}
spec:
  selector: {app.kubernetes.io/name: podberth}
  ports:
    - {name: https, port: 8443, targetPort: 8443}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podberth
  namespace: podberth
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: podberth}
---
# GKE lets a namespace have critical pods only if it has a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: podberth
  namespace: podberth
spec:
  hard: {pods: "100"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
