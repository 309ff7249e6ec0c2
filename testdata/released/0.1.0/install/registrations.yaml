# docs/install.md gives the reason for each setting. There is no caBundle: podberth keeps that field.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podberth
webhooks:
  - name: place.podberth.svc
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podberth, name: podberth, port: 8443, path: /mutate}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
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
webhooks:
  - name: pods.podberth.svc
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: podberth, name: podberth, port: 8443, path: /validate}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [podberth, kube-system]}
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
