# The replicas fill this Secret. It is made here because RBAC cannot limit `create` to one name.
apiVersion: v1
kind: Secret
metadata:
  name: podberth-certs
  namespace: podberth
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podberth-certs
  namespace: podberth
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [podberth-certs]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podberth-certs
  namespace: podberth
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podberth-certs}
subjects:
  - {kind: ServiceAccount, name: podberth, namespace: podberth}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podberth-certs
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [podberth]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podberth-certs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podberth-certs}
subjects:
  - {kind: ServiceAccount, name: podberth, namespace: podberth}
