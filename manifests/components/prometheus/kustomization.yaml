# Scraping and alerts, for the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - monitoring.yaml
replacements:
  - source: {kind: Deployment, name: podberth, fieldPath: metadata.annotations.podberth/ca-secret}
    targets:
      - select: {kind: ServiceMonitor, name: podberth}
        fieldPaths: [spec.endpoints.0.tlsConfig.ca.secret.name]
