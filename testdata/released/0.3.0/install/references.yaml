# Makes the registrations' selectors follow an overlay's `namespace:`.
nameReference:
  - kind: Namespace
    version: v1
    fieldSpecs:
      - {kind: MutatingWebhookConfiguration, path: webhooks/namespaceSelector/matchExpressions/values}
      - {kind: ValidatingWebhookConfiguration, path: webhooks/namespaceSelector/matchExpressions/values}
