# A role that lets a pipeline's plan try its templates with dry runs. It needs Kubernetes 1.30. Bind it yourself,
# beside the reader role.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
