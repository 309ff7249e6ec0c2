# For dedicate: fails closed, and also shows podberth changes to namespaces, so that a rule can guard their labels.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../fail-closed
patches:
  - path: namespaces.yaml
  # A tenant could otherwise forge a receipt to displace what another webhook set. See docs/security.md.
  - target: {kind: Deployment, name: podberth}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --strict-receipts}
