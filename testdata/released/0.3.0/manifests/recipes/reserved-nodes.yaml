# Keeps workloads off the control plane, even those that tolerate everything or name a node.
apiVersion: podberth/v1
kind: Policy
name: reserved-nodes
scope:
  excludeNamespaces: [kube-system]
rules:
  - name: control-plane
    when:
      pod: {tolerates: [{key: node-role.kubernetes.io/control-plane}]}
    then:
      deny: the control plane's taint may not be tolerated
  - name: node-name
    when: {pod: {hasNodeName: true}}
    unless: {request: {groups: ["system:nodes"]}}
    then:
      deny: nodeName bypasses the scheduler; use a node selector
