apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podberth-keptn
rules:
  - {apiGroups: [apps], resources: [replicasets, deployments, statefulsets, daemonsets], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get]}
  - {apiGroups: [lifecycle.keptn.sh], resources: [keptnworkloads], verbs: [get, create, update]}
  - {apiGroups: [lifecycle.keptn.sh], resources: [keptnappcreationrequests], verbs: [get, create]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podberth-keptn
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podberth-keptn}
subjects:
  - {kind: ServiceAccount, name: podberth, namespace: podberth}
