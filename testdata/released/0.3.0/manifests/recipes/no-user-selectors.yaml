# Only the policy chooses nodes. Users may still name an operating system or an architecture.
apiVersion: podberth/v1
kind: Policy
name: no-user-selectors
rules:
  - name: own-choice
    when:
      pod:
        asWritten: true
        constrains: {except: [kubernetes.io/os, kubernetes.io/arch]}
    then:
      deny: the platform chooses nodes; take out the node selector and the required node affinity
