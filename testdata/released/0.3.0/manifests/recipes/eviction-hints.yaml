# Tells autoscalers to let Jobs finish, and that other pods with scratch volumes may be moved.
apiVersion: podberth/v1
kind: Policy
name: eviction-hints
rules:
  - name: hint
    firstOf:
      - name: jobs
        when: {owner: {kinds: [Job]}}
        then:
          annotations:
            karpenter.sh/do-not-disrupt: "true"
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      - name: scratch
        when: {pod: {volumeTypes: [emptyDir]}}
        then:
          annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
