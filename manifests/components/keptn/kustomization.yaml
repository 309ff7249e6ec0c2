# Takes the place of Keptn's own pod webhook. See docs/keptn.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: podberth}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --preset=keptn}
  - target: {kind: MutatingWebhookConfiguration, name: podberth}
    patch: |
      - {op: replace, path: /webhooks/0/sideEffects, value: NoneOnDryRun}
      - {op: replace, path: /webhooks/0/timeoutSeconds, value: 10}
