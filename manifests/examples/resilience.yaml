# Runs `resilience` every hour, and hands its metrics to a Pushgateway. Apply components/reader first, and set the images.
apiVersion: v1
kind: ServiceAccount
metadata: {name: resilience, namespace: podberth}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: podberth-resilience}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podberth-reader}
subjects: [{kind: ServiceAccount, name: resilience, namespace: podberth}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: resilience, namespace: podberth}
spec:
  schedule: "@hourly"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: resilience
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
          volumes: [{name: out, emptyDir: {}}]
          initContainers:
            - name: judge
              image: podberth
              args: [resilience, --fail-on=none, --metrics-file=/out/metrics]
              volumeMounts: [{name: out, mountPath: /out}]
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          containers:
            - name: push
              image: curl
              command: [curl, --fail, -T, /out/metrics, "http://pushgateway.monitoring:9091/metrics/job/podberth"]
              volumeMounts: [{name: out, mountPath: /out}]
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
