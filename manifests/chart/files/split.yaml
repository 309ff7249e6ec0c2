apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podberth-split
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # To see whether a controller selects its pods by the labels that a split sets, and where a StatefulSet's ordinals start.
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
  # To keep a pod out of the pools that its volumes cannot be used from.
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get]}
  # To give this role up on a cluster that is too old for the policy that confines it.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], resourceNames: [podberth-split], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podberth-split
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podberth-split}
subjects:
  - {kind: ServiceAccount, name: podberth, namespace: podberth}
---
# RBAC cannot limit a patch to some fields, so this does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podberth-split
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods], scope: "*"}
  matchConditions:
    # In any namespace, so that moving the install cannot lift the limit.
    - name: podberth
      expression: request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(':podberth')
  variables:
    - name: wasGated
      expression: oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'podberth/split')
    # Another webhook may stamp the patch that releases a pod, and its edits cannot be told from podberth's.
    # That one patch may change any label or annotation, as podberth could when the pod was created.
    - name: releases
      expression: variables.wasGated && !object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'podberth/split')
    # A pod falls back by gaining tolerations, while it is in a pool and has no node. Its pool's label changes with them.
    - name: fallsBack
      expression: |-
        oldObject.spec.?nodeName.orValue('') == '' &&
        ['podberth/split', 'podberth/pool'].all(key, key in oldObject.metadata.?labels.orValue({})) &&
        'podberth/pool' in object.metadata.?labels.orValue({}) &&
        object.spec.?tolerations.orValue([]).size() > oldObject.spec.?tolerations.orValue([]).size() &&
        oldObject.spec.?tolerations.orValue([]).all(toleration, toleration in object.spec.tolerations)
    # Each part of the pod, before and after, with the keys in it that may change.
    - name: parts
      expression: |-
        [
          [dyn(oldObject.spec), dyn(object.spec),
           dyn(variables.wasGated ? ['schedulingGates', 'nodeSelector', 'tolerations', 'affinity'] :
               variables.fallsBack ? ['tolerations'] : [])],
          [dyn(oldObject.metadata), dyn(object.metadata),
           dyn(['labels', 'annotations', 'managedFields', 'resourceVersion', 'generation'])]
        ] + (variables.releases ? [] : [
          [dyn(oldObject.metadata.?labels.orValue({})), dyn(object.metadata.?labels.orValue({})),
           dyn(variables.wasGated ? ['podberth/split', 'podberth/pool'] : variables.fallsBack ? ['podberth/pool'] : [])],
          [dyn(oldObject.metadata.?annotations.orValue({})), dyn(object.metadata.?annotations.orValue({})),
           dyn(['podberth/receipt', 'controller.kubernetes.io/pod-deletion-cost'])]
        ])
  validations:
    - expression: variables.wasGated || 'podberth/split' in oldObject.metadata.?labels.orValue({})
      message: podberth may patch only the pods of a split
    - expression: |-
        variables.parts.all(part,
          part[0].all(key, key in part[2] || (key in part[1] && part[1][key] == part[0][key])) &&
          part[1].all(key, key in part[2] || key in part[0]))
      message: podberth may change only a gated pod's placement, an unbound pod's tolerations, and its own labels and annotations
    - expression: |-
        oldObject.spec.?schedulingGates.orValue([]).all(gate,
          gate.name == 'podberth/split' || gate in object.spec.?schedulingGates.orValue([]))
      message: podberth may lift only its own gate
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podberth-split
spec:
  policyName: podberth-split
  validationActions: [Deny]
