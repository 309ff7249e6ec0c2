# A site's own settings. Copy this folder to stand beside `manifests`, which an upgrade replaces.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../manifests

# namespace: podberth

# See docs/install.md.
components: []
#  - ../manifests/components/fail-closed
#  - ../manifests/components/owners
#  - ../manifests/components/split

# images:
#   - {name: localhost/podberth, newName: registry.example.com/podberth}

# Each file is a policy. They apply in name order.
configMapGenerator:
  - name: podberth-policy
    namespace: podberth
    behavior: replace
    files:
      - policy.yaml

patches:
  - path: placement.yaml

replacements:
  - path: follow-namespace.yaml
