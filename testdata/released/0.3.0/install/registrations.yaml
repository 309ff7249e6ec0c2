# docs/install.md gives the reason for each setting. There is no caBundle: podberth keeps that field.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podberth
  # Otherwise AKS adds to each namespaceSelector, and a namespace labelled control-plane escapes.
  labels: {admissions.enforcer/disabled: "true"}
  annotations: {admissions.enforcer/disabled: "true"}
webhooks:
  - name: place.podberth.svc
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podberth, name: podberth, port: 8443, path: /mutate}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: "*"}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [podberth, kube-system]}
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
    reinvocationPolicy: IfNeeded
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: podberth
  # Otherwise AKS adds to each namespaceSelector, and a namespace labelled control-plane escapes.
  labels: {admissions.enforcer/disabled: "true"}
  annotations: {admissions.enforcer/disabled: "true"}
webhooks:
  - name: pods.podberth.svc
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podberth, name: podberth, port: 8443, path: /validate}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods], scope: "*"}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers, pods/resize], scope: "*"}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [podberth, kube-system]}
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
    # So that a pod can lose a finalizer while podberth is down.
    matchConditions:
      - name: new-or-changed
        expression: >-
          request.operation != 'UPDATE' || request.resource.resource != 'pods' || object.spec != oldObject.spec
          || object.metadata.?labels != oldObject.metadata.?labels
          || object.metadata.?annotations != oldObject.metadata.?annotations
  # It always fails open, so that a policy can be mended while podberth is down.
  - name: policy.podberth.svc
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podberth, name: podberth, port: 8443, path: /validate}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps], scope: "*"}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: [podberth]}
    matchConditions:
      - {name: the-policy, expression: object.metadata.name == 'podberth-policy'}
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
