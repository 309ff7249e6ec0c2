# Holds the pods of queued namespaces until a controller removes the gate, and gives them a queue.
apiVersion: podberth/v1
kind: Policy
name: queue-gate
rules:
  - name: hold
    when: {namespace: {labels: example.com/queue}}
    then:
      labels: {example.com/queue: "$(namespace.labels['example.com/queue'])"}
      schedulingGates: [{name: example.com/queue}]
