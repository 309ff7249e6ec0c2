# Lets podberth work where a NetworkPolicy denies all traffic by default.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - network-policy.yaml
