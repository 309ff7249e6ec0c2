# Each tenant runs on its own nodes, and nobody else does. Needs components/isolation.
# Label the namespaces example.com/tenant=NAME. Give the nodes that label, and that taint with NoSchedule.
apiVersion: podberth/v1
kind: Policy
name: tenants
rules:
  - name: own-nodes
    when: {namespace: {labels: example.com/tenant}}
    then:
      dedicate:
        key: example.com/tenant
        value: $(namespace.labels['example.com/tenant'])
        # Add the namespaces of DaemonSets that tolerate everything, such as your network plugin's.
        exemptNamespaces: [kube-system]
        # Otherwise one tenant's anti-affinity could keep another's pods out of a whole zone.
        guardAntiAffinity: true
  # Whoever can set the label can move into any tenant's nodes. This policy must have no scope.
  - name: guard-label
    when:
      request: {resources: [namespaces, namespaces/*], changesLabels: [example.com/tenant]}
    unless:
      request: {groups: ["system:masters", "kubeadm:cluster-admins"]}
    then:
      deny: only cluster administrators may change the label example.com/tenant
