apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: podberth
  namespace: podberth
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: podberth}
  policyTypes: [Ingress, Egress]
  # From anywhere, as the API server's address differs in each cluster. Add `from` to narrow it.
  ingress:
    - ports:
        - {protocol: TCP, port: 8443}
  # The ports that API servers listen on.
  egress:
    - ports:
        - {protocol: TCP, port: 443}
        - {protocol: TCP, port: 6443}
        - {protocol: TCP, port: 8443}
