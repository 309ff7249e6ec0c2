# Pods of untrusted namespaces run in the RuntimeClass gvisor, which must exist, or not at all.
apiVersion: podberth/v1
kind: Policy
name: sandbox
rules:
  - name: untrusted
    when: {namespace: {labels: example.com/trust=none}}
    then: {runtimeClassName: gvisor, onConflict: deny}
  # Judged on the final pod, after every other webhook.
  - name: enforced
    when: {namespace: {labels: example.com/trust=none}}
    unless: {pod: {runtimeClassNames: [gvisor]}}
    then: {deny: pods here must use the runtime class gvisor}
