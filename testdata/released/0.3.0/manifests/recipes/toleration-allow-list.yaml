# Users may write only these tolerations, and those in their namespace's annotation. Guard that annotation.
apiVersion: podberth/v1
kind: Policy
name: toleration-allow-list
values:
  granted: {from: "namespace.annotations['example.com/tolerations']", list: true, optional: true}
rules:
  - name: unlisted
    when:
      pod:
        asWritten: true
        tolerationKeys: {except: [example.com/preemptible, $(granted)]}
    then:
      deny: this toleration is not on the allow-list
