# Stateful pods wait an hour for a lost node, not five minutes. Pods that ask for some days of life tolerate
# only nodes whose taint example.com/days-left promises as many.
apiVersion: podberth/v1
kind: Policy
name: node-time
rules:
  - name: patient
    when: {owner: {kinds: [StatefulSet]}}
    then:
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 3600}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 3600}
  - name: lifespan
    when: {pod: {labels: example.com/days}}
    then:
      tolerationRange:
        key: example.com/days-left
        effect: NoSchedule
        from: 7
        downTo: $(pod.labels['example.com/days'])
