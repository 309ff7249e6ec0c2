# Lets a split's pods fall back when their pool is full. List it after components/split. See docs/fallback.md.
# It needs Kubernetes 1.30. On an older one, kubectl grants the right to delete and fails only on the policy that
# confines it, so do not apply it there.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: podberth}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --split-fallback=podberth-fallback}
