apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - rbac.yaml
  - certificates.yaml
  - deployment.yaml
  - registrations.yaml

# Each file here is a policy. They apply in name order.
configMapGenerator:
  - name: podberth-policy
    namespace: podberth
    files:
      - policy.yaml
      # - recipes/spot.yaml
    options:
      # The name stays, so that a change is reloaded and restarts nothing.
      disableNameSuffixHash: true

images:
  - name: podberth
    newName: localhost/podberth
    newTag: 0.1.0

# See docs/install.md.
# components:
#   - components/fail-closed
#   - components/isolation
#   - components/owners
#   - components/keptn
#   - components/cert-manager
#   - components/own-certificate
#   - components/prometheus
