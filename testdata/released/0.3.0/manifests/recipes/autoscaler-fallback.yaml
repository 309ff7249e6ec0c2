# Lets the autoscaler fall back, which needs no right to delete and also serves Jobs and StatefulSets. The pools are
# selected by a label of your own. Give the value `cheap` to a Karpenter NodePool that allows both spot and on-demand, or
# to a spot group and an on-demand group that cluster-autoscaler's priority expander ranks. A selector on the capacity
# type would defeat both. The split then counts labels, and not prices. It needs components/split.
apiVersion: podberth/v1
kind: Policy
name: autoscaler-fallback
rules:
  - name: cheap-if-possible
    when:
      namespace: {labels: example.com/spot=true}
    then:
      split:
        - name: steady
          atLeast: 2
          nodeSelector: {example.com/tier: steady}
        - name: cheap
          percent: 70
          nodeSelector: {example.com/tier: cheap}
