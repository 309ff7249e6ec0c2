# Kustomize cannot find the namespace inside these texts by itself.
source: {kind: Service, name: podberth, fieldPath: metadata.namespace}
targets:
  - select: {kind: Certificate, name: podberth}
    fieldPaths: [spec.dnsNames.0]
    options: {delimiter: ., index: 1}
  - select: {kind: ServiceMonitor, name: podberth}
    fieldPaths: [spec.endpoints.0.tlsConfig.serverName]
    options: {delimiter: ., index: 1}
  - select: {group: admissionregistration.k8s.io, name: podberth, annotationSelector: cert-manager.io/inject-ca-from}
    fieldPaths: ["metadata.annotations.[cert-manager.io/inject-ca-from]"]
    options: {delimiter: /, index: 0}
