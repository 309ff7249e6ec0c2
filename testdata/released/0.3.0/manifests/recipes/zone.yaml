# Pins a namespace to a zone, and keeps GPU pods off nodes that are marked unhealthy.
# Both are ANDed into every term of the pod's own affinity.
apiVersion: podberth/v1
kind: Policy
name: zone
rules:
  - name: pinned
    when: {namespace: {labels: example.com/zone}}
    then:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: topology.kubernetes.io/zone, operator: In, values: ["$(namespace.labels['example.com/zone'])"]}
  - name: healthy-gpus
    when: {resources: {"*/gpu": {above: 0}}}
    then:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: example.com/gpu-health, operator: NotIn, values: [failed, testing]}
