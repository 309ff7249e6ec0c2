apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: podberth
webhooks:
  - name: pods.podberth.svc
    failurePolicy: Fail
  # A write to either subresource can change labels too.
  - name: namespaces.podberth.svc
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podberth, name: podberth, port: 8443, path: /validate}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces, namespaces/status, namespaces/finalize], scope: "*"}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [podberth, kube-system]}
    failurePolicy: Fail
    timeoutSeconds: 5
    sideEffects: None
