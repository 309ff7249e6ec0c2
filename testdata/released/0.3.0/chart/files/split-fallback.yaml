# RBAC cannot limit a deletion to some pods, so this does. It comes first, and the right is never shipped without it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podberth-split-fallback
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods], scope: "*"}
  matchConditions:
    # In any namespace, so that moving the install cannot lift the limit.
    - name: podberth
      expression: request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':podberth')
  validations:
    - expression: oldObject.spec.?nodeName.orValue('') == ''
      message: podberth may delete only a pod that has no node
    - expression: |-
        ['podberth/split', 'podberth/pool'].all(key, key in oldObject.metadata.?labels.orValue({}))
      message: podberth may delete only a pod that is in a split's pool
    - expression: |-
        oldObject.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.?controller.orValue(false) && owner.apiVersion == 'apps/v1' && owner.kind == 'ReplicaSet')
      message: podberth may delete only a ReplicaSet's pod
    - expression: |-
        oldObject.spec.?resourceClaims.orValue([]).size() == 0 &&
        !oldObject.spec.?volumes.orValue([]).exists(volume, has(volume.persistentVolumeClaim) || has(volume.ephemeral))
      message: podberth may delete only a pod that has no claim
    # Without these, a pod could be bound between this check and its deletion.
    - expression: |-
        request.options.?preconditions.?uid.orValue('') == oldObject.metadata.uid &&
        request.options.?preconditions.?resourceVersion.orValue('') != ''
      message: podberth may delete a pod only with both preconditions
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podberth-split-fallback
spec:
  policyName: podberth-split-fallback
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podberth-split-fallback
rules:
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podberth-split-fallback
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podberth-split-fallback}
subjects:
  - {kind: ServiceAccount, name: podberth, namespace: podberth}
---
# The replicas fill this ConfigMap. It is made here because RBAC cannot limit `create` to one name. It has no `data`, so
# that applying it again changes nothing.
apiVersion: v1
kind: ConfigMap
metadata:
  name: podberth-fallback
  namespace: podberth
  annotations:
    kustomize.toolkit.fluxcd.io/ssa: IfNotPresent
    argocd.argoproj.io/sync-options: Replace=false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podberth-split-fallback
  namespace: podberth
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podberth-fallback], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podberth-split-fallback
  namespace: podberth
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podberth-split-fallback}
subjects:
  - {kind: ServiceAccount, name: podberth, namespace: podberth}
