# Runs every pod of a CI namespace on spot nodes, whether or not it has a controller. One that finds no room there for a minute may
# also use the overflow nodes. Taint those with example.com/overflow:NoSchedule. It needs components/split. Keep the runners'
# manager in another namespace, and let it wait for a pod for longer than that minute and a node's start.
apiVersion: podberth/v1
kind: Policy
name: ci-runners-on-spot
rules:
  - name: runners-on-spot
    when:
      namespace: {labels: example.com/ci=true}
    then:
      split:
        - name: spot
          percent: 100
          nodeSelector: {example.com/capacity: spot}
          tolerations: [{key: example.com/spot, operator: Exists}]
          fallback: {to: overflow, after: 1m, by: toleration}
        - name: overflow
          nodeSelector: {example.com/capacity: overflow}
          tolerations: [{key: example.com/overflow, operator: Exists}]
