# For rules with a split: runs the loop that releases their pods. See docs/split.md.
# It needs Kubernetes 1.30. On an older one, kubectl grants the right to patch every pod and fails only on the policy
# that confines it, so do not apply it there.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: podberth}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --split}
