# Runs Jobs on spot nodes. A pod that finds no room there for two minutes may also use the overflow nodes. It stays the same pod,
# so its Job counts no failure. Taint those nodes with example.com/overflow:NoSchedule. It needs components/split.
apiVersion: podberth/v1
kind: Policy
name: jobs-on-spot
rules:
  - name: jobs-on-spot
    when:
      namespace: {labels: example.com/batch=true}
      owner: {kinds: [Job]}
    then:
      split:
        - name: spot
          percent: 100
          nodeSelector: {example.com/capacity: spot}
          tolerations: [{key: example.com/spot, operator: Exists}]
          fallback: {to: overflow, after: 2m, by: toleration}
        - name: overflow
          nodeSelector: {example.com/capacity: overflow}
          tolerations: [{key: example.com/overflow, operator: Exists}]
