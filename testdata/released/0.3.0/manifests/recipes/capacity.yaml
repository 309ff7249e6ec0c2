# A namespace's labels choose the capacity type and the CPU architecture. A pod's own choice stands.
apiVersion: podberth/v1
kind: Policy
name: capacity
values:
  capacity: {from: "namespace.labels['example.com/capacity']", default: on-demand}
  arch: {from: "namespace.labels['example.com/arch']", optional: true}
rules:
  - name: by-namespace
    then:
      nodeSelector:
        karpenter.sh/capacity-type: $(capacity)
        kubernetes.io/arch: $(arch)
