apiVersion: v1
kind: ServiceAccount
metadata:
  name: podberth
  namespace: podberth
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podberth
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podberth
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podberth}
subjects:
  - {kind: ServiceAccount, name: podberth, namespace: podberth}
