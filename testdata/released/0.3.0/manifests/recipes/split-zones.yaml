# An even spread over three zones that survives a scale-down, for pods that ask for it. It needs
# components/split. A pod that claims a volume is left alone, since the volume has a zone already.
apiVersion: podberth/v1
kind: Policy
name: split-zones
rules:
  - name: even
    when: {pod: {labels: example.com/zones=even}}
    unless: {pod: {volumeTypes: [persistentVolumeClaim]}}
    then:
      split:
        - {name: a, nodeSelector: {topology.kubernetes.io/zone: zone-a}}
        - {name: b, nodeSelector: {topology.kubernetes.io/zone: zone-b}}
        - {name: c, nodeSelector: {topology.kubernetes.io/zone: zone-c}}
