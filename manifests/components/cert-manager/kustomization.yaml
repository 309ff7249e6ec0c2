# cert-manager issues the certificate and injects its CA.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../own-certificate
resources:
  - certificate.yaml
patches:
  - target: {kind: (Mutating|Validating)WebhookConfiguration, name: podberth}
    patch: |
      - {op: add, path: /metadata/annotations/cert-manager.io~1inject-ca-from, value: podberth/podberth}
