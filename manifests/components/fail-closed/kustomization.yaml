# While podberth is down, pods are refused rather than admitted unplaced.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: (Mutating|Validating)WebhookConfiguration, name: podberth}
    patch: |
      - {op: replace, path: /webhooks/0/failurePolicy, value: Fail}
