# Pods whose images are all built for arm64 go to those nodes, unless they choose an architecture themselves.
apiVersion: podberth/v1
kind: Policy
name: arm64
values:
  multi-arch: [registry.example.com/multi-arch/*]
rules:
  - name: every-image
    unless:
      - pod: {images: {except: [$(multi-arch)]}}
      - pod: {constrains: [kubernetes.io/arch]}
    then:
      tolerations: [{key: kubernetes.io/arch, operator: Equal, value: arm64, effect: NoSchedule}]
      nodeSelector: {kubernetes.io/arch: arm64}
