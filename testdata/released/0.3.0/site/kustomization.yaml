# A site's own settings. Copy this folder to stand beside `manifests`, which an upgrade replaces.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../manifests

# Any other namespace must exist already. podberth neither labels it nor deletes it.
# namespace: podberth

# See docs/install.md.
components:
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

# With components/own-certificate, uncomment this and own-ca.yaml below.
# secretGenerator:
#   - {name: podberth-ca, namespace: podberth, files: [ca.crt], options: {disableNameSuffixHash: true}}

patches:
  - path: placement.yaml

replacements:
  - path: follow-namespace.yaml
#  - path: own-ca.yaml

transformers:
  - spare-namespace.yaml
