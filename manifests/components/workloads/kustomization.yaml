# Warns whoever applies a workload of what will become of its pods.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # At the end, so that no other webhook's index shifts.
  - target: {kind: ValidatingWebhookConfiguration, name: podberth}
    patch: |
      - op: add
        path: /webhooks/-
        value:
          name: workloads.podberth.svc
          admissionReviewVersions: [v1]
          clientConfig:
            service: {namespace: podberth, name: podberth, port: 8443, path: /validate}
          rules:
            - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets], scope: "*"}
            - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: "*"}
          namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: NotIn, values: [podberth, kube-system]}
          failurePolicy: Ignore
          timeoutSeconds: 2
          sideEffects: None
