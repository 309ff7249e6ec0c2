# The base. Do not edit it: a site's settings go in its own overlay, and site/ is one to copy.
# Once a site is installed, never apply this folder by itself. That would replace the site's policy with an empty one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - rbac.yaml
  - certificates.yaml
  - deployment.yaml
  - registrations.yaml

configurations:
  - references.yaml

configMapGenerator:
  - name: podberth-policy
    namespace: podberth
    files:
      - policy.yaml
    options:
      # The name stays, so that a change is reloaded and restarts nothing.
      disableNameSuffixHash: true
      # An older podberth lets a policy with a later version by, even if it cannot load it.
      annotations: {podberth/version: 0.3.0}

images:
  - name: podberth
    newName: localhost/podberth
    newTag: 0.3.0
