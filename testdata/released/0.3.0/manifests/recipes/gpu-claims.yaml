# Pods that claim a GPU through dynamic resource allocation ask for no nvidia.com/gpu, and so get no toleration for it.
# Here the claims are known by their names.
apiVersion: podberth/v1
kind: Policy
name: gpu-claims
rules:
  - name: claimed
    when:
      - pod: {fields: {resourceClaims.*.resourceClaimTemplateName: "*gpu*"}}
      - pod: {fields: {resourceClaims.*.resourceClaimName: "*gpu*"}}
    then:
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
