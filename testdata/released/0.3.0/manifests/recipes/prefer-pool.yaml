# Leans towards reserved capacity. A preference is only one of the scheduler's scores, and its liking for empty nodes and
# for spreading replicas often outweighs it, so many pods go elsewhere while there is room. To fill a pool first, see
# own-hardware-first.yaml.
apiVersion: podberth/v1
kind: Policy
name: prefer-pool
rules:
  - name: reserved-first
    then:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 80
              preference:
                matchExpressions: [{key: example.com/pool, operator: In, values: [reserved]}]
