# Fills your own nodes before any rented one. A Deployment's pod that finds no room there for 10 s goes to the cloud, and
# `podberth rebalance` brings it back when there is room. It needs components/split and components/split-fallback.
apiVersion: podberth/v1
kind: Policy
name: own-hardware-first
rules:
  - name: own-first
    when:
      namespace: {labels: example.com/burst=true}
      owner: {kinds: [ReplicaSet]}
    then:
      split:
        - name: own
          percent: 100
          nodeSelector: {example.com/site: own}
          fallback: {to: cloud, after: 10s}
        - name: cloud
          nodeSelector: {example.com/site: cloud}
