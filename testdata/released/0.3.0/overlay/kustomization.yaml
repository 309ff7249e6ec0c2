# Addresses objects by name, webhooks by index and arguments by position, as sites do.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../../../manifests]
components:
  - ../../../../manifests/components/isolation
  - ../../../../manifests/components/owners
  - ../../../../manifests/components/keptn
  - ../../../../manifests/components/cert-manager
  - ../../../../manifests/components/prometheus
  - ../../../../manifests/components/reader
images:
  - {name: localhost/podberth, newName: registry.example.com/podberth, newTag: site}
configMapGenerator:
  - {name: podberth-policy, namespace: podberth, behavior: replace, files: [policy.yaml]}
patches:
  - target: {kind: Deployment, name: podberth}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/args/0, value: serve}
      - {op: test, path: /spec/template/spec/containers/0/args/3, value: --policy=/etc/podberth/policy}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --log-format=json}
  - target: {kind: MutatingWebhookConfiguration, name: podberth}
    patch: |
      - {op: test, path: /webhooks/0/name, value: place.podberth.svc}
      - {op: add, path: /webhooks/0/namespaceSelector/matchExpressions/0/values/-, value: network}
  - target: {kind: ValidatingWebhookConfiguration, name: podberth}
    patch: |
      - {op: test, path: /webhooks/0/name, value: pods.podberth.svc}
      - {op: test, path: /webhooks/1/name, value: namespaces.podberth.svc}
      - {op: replace, path: /webhooks/1/timeoutSeconds, value: 7}
