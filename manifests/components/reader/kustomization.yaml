# A role for whoever runs check, explain, plan and pending against the cluster. Bind it yourself.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
