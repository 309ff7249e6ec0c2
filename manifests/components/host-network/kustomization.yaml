# For an API server that cannot reach pod addresses, as on EKS with an overlay network. Each replica takes port 8443
# of its node.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # A new pod cannot start beside an old one that holds the port, so an old one stops first.
  - target: {kind: Deployment, name: podberth}
    patch: |
      - {op: add, path: /spec/template/spec/hostNetwork, value: true}
      - {op: add, path: /spec/template/spec/dnsPolicy, value: ClusterFirstWithHostNet}
      - {op: replace, path: /spec/strategy/rollingUpdate, value: {maxUnavailable: 1, maxSurge: 0}}
  # No stricter Pod Security level allows hostNetwork.
  - target: {kind: Namespace, name: podberth}
    patch: |
      - {op: replace, path: /metadata/labels/pod-security.kubernetes.io~1enforce, value: privileged}
      - {op: replace, path: /metadata/labels/pod-security.kubernetes.io~1warn, value: privileged}
