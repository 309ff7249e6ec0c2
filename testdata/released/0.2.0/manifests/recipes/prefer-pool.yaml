# Prefers reserved capacity, and falls back to any other node when it is full.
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
