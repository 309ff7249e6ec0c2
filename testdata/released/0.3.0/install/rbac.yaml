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
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [podberth]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podberth
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podberth}
subjects:
  - {kind: ServiceAccount, name: podberth, namespace: podberth}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podberth
  namespace: podberth
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podberth
  namespace: podberth
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podberth}
subjects:
  - {kind: ServiceAccount, name: podberth, namespace: podberth}
