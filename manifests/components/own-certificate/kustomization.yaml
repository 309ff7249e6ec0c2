# Serves the pair in the Secret podberth-tls, and takes podberth's write rights away.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: podberth}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/args/1, value: --tls-cert=/etc/podberth/tls/tls.crt}
      - {op: replace, path: /spec/template/spec/containers/0/args/2, value: --tls-key=/etc/podberth/tls/tls.key}
      - {op: add, path: /metadata/annotations/podberth~1ca-secret, value: podberth-tls}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: tls, mountPath: /etc/podberth/tls, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: tls, secret: {secretName: podberth-tls}}
  - target: {name: podberth-certs}
    patch: |
      $patch: delete
      apiVersion: v1
      kind: Any
      metadata: {name: podberth-certs}
  # For when components/prometheus is listed first.
  - target: {kind: ServiceMonitor, name: podberth}
    patch: |
      - {op: replace, path: /spec/endpoints/0/tlsConfig/ca/secret/name, value: podberth-tls}
