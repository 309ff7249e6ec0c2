# Every field that a rule can write, to show that the API server accepts each.
apiVersion: podberth/v1
kind: Policy
rules:
  - name: all
    then:
      onConflict: override
      tolerations: [{key: a, value: "", effect: ""}, {key: b, operator: Exists, effect: NoExecute, tolerationSeconds: 0}]
      tolerationRange: {key: c, from: 2, downTo: 1}
      nodeSelector: {example.com/a: $(namespace.name)}
      labels: {example.com/a: 1.10}
      annotations: {Example.com/a: "two\nlines", controller.kubernetes.io/pod-deletion-cost: -5}
      env: [{name: A, value: b}, {name: EMPTY}]
      schedulerName: other
      priorityClassName: production
      runtimeClassName: gvisor
      schedulingGates: [{name: example.com/a}]
      topologySpreadConstraints:
        - maxSkew: 1
          minDomains: 2
          topologyKey: zone
          whenUnsatisfiable: DoNotSchedule
          nodeAffinityPolicy: Ignore
          nodeTaintsPolicy: Honor
          labelSelector: {}
          matchLabelKeys: [absent]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: cores, operator: Gt, values: [4]}]
              - matchFields: [{key: metadata.name, operator: NotIn, values: [one]}]
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: zone
              namespaces: [plain]
              namespaceSelector: {}
              labelSelector: {matchExpressions: [{key: a, operator: Exists}]}
              mismatchLabelKeys: [absent]
