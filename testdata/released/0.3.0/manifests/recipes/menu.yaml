# Teams choose their pools from the platform's menu, with the annotation example.com/pools: "general, memory".
apiVersion: podberth/v1
kind: Policy
name: menu
values:
  pools:
    from: ["pod.annotations['example.com/pools']", "namespace.annotations['example.com/pools']"]
    list: true
    oneOf: [general, memory, compute]
    default: general
rules:
  - name: chosen
    then:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: example.com/pool, operator: In, values: [$(pools)]}]
      onConflict: deny
