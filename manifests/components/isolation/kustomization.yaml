# For dedicate: fails closed, and also shows podberth changes to namespaces, so that a rule can guard their labels.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../fail-closed
patches:
  - path: namespaces.yaml
