# RBAC cannot grant a dry run alone. So the role also carries a made-up right, by which this policy knows its holders.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podberth-dry-run
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: holds-the-role
      expression: authorizer.group('podberth').resource('dryruns').namespace(request.namespace).check('hold').allowed()
    # No role names this right, so whoever has it has every right.
    - name: is-no-administrator
      expression: "!authorizer.group('podberth').resource('everything').namespace(request.namespace).check('hold').allowed()"
  validations:
    - expression: request.dryRun
      message: the role podberth-dry-run lets its holders create pods only in a dry run
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podberth-dry-run
spec:
  policyName: podberth-dry-run
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podberth-dry-run
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create]}
  - {apiGroups: [podberth], resources: [dryruns], verbs: [hold]}
