# Puts ca.crt into every webhook, so that no apply can leave one without it.
source: {kind: Secret, name: podberth-ca, fieldPath: "data.[ca.crt]"}
targets:
  - select: {group: admissionregistration.k8s.io, kind: MutatingWebhookConfiguration, name: podberth}
    fieldPaths: [webhooks.*.clientConfig.caBundle]
    options: {create: true}
  - select: {group: admissionregistration.k8s.io, kind: ValidatingWebhookConfiguration, name: podberth}
    fieldPaths: [webhooks.*.clientConfig.caBundle]
    options: {create: true}
