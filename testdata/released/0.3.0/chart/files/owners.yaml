apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podberth-owners
rules:
  - {apiGroups: [apps], resources: [replicasets, deployments, statefulsets, daemonsets], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podberth-owners
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podberth-owners}
subjects:
  - {kind: ServiceAccount, name: podberth, namespace: podberth}
