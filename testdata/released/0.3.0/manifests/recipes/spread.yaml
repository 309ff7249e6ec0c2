# Spreads each app's pods over zones, unless they say how, and prefers to keep them on separate nodes.
apiVersion: podberth/v1
kind: Policy
name: spread
values:
  app: {from: ["pod.labels['app.kubernetes.io/name']"]}
rules:
  - name: by-app
    when: {pod: {labels: app.kubernetes.io/name}}
    then:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: $(app)}}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {app.kubernetes.io/name: $(app)}}
