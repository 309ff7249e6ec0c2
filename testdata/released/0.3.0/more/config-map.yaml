apiVersion: v1
kind: ConfigMap
metadata: {name: podberth-policy, namespace: podberth}
data:
  a.yaml: |
    apiVersion: podberth/v1
    kind: Policy
    rules: [{then: {nodeSelector: {capacity: fixed}}}]
  b.json: '{"apiVersion": "podberth/v1", "kind": "Policy", "rules": [{"then": {"deny": "closed"}, "when": {"namespace": {"names": "batch"}}}]}'
