# Where podberth's own pods run. If all of your nodes are tainted, add a toleration here.
apiVersion: apps/v1
kind: Deployment
metadata: {name: podberth, namespace: podberth}
spec:
  template:
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
