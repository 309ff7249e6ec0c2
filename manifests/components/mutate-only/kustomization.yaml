# For policies that deny nothing: a pod takes one call, not two. `podberth check` says when it will do.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # The webhook stays, with no rules, so that no other's index shifts.
  - target: {kind: ValidatingWebhookConfiguration, name: podberth}
    patch: |
      - {op: remove, path: /webhooks/0/rules}
