{{- $components := .Values.components -}}
{{- $onFailure := or $components.failClosed $components.isolation | ternary "Fail" "Ignore" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "podberth.registration" . | nindent 2 }}
webhooks:
  - name: place.podberth.svc
    {{- include "podberth.client" (list . "/mutate") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: "*"}
    {{- include "podberth.exclusion" . | nindent 4 }}
    failurePolicy: {{ $onFailure }}
    timeoutSeconds: {{ $components.keptn | ternary 10 5 }}
    sideEffects: {{ $components.keptn | ternary "NoneOnDryRun" "None" }}
    reinvocationPolicy: IfNeeded
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "podberth.registration" . | nindent 2 }}
webhooks:
  - name: pods.podberth.svc
    {{- include "podberth.client" (list . "/validate") | nindent 4 }}
    {{- if not $components.mutateOnly }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods], scope: "*"}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers, pods/resize], scope: "*"}
    {{- end }}
    {{- include "podberth.exclusion" . | nindent 4 }}
    failurePolicy: {{ $onFailure }}
    timeoutSeconds: 5
    sideEffects: None
    matchConditions:
      - name: new-or-changed
        expression: >-
          request.operation != 'UPDATE' || request.resource.resource != 'pods' || object.spec != oldObject.spec
          || object.metadata.?labels != oldObject.metadata.?labels
          || object.metadata.?annotations != oldObject.metadata.?annotations
  {{- if $components.isolation }}
  - name: namespaces.podberth.svc
    {{- include "podberth.client" (list . "/validate") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces, namespaces/status, namespaces/finalize], scope: "*"}
    {{- include "podberth.exclusion" . | nindent 4 }}
    failurePolicy: Fail
    timeoutSeconds: 5
    sideEffects: None
  {{- end }}
  - name: policy.podberth.svc
    {{- include "podberth.client" (list . "/validate") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps], scope: "*"}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: [{{ include "podberth.namespace" . | quote }}]}
    matchConditions:
      - {name: the-policy, expression: object.metadata.name == 'podberth-policy'}
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: None
  {{- if $components.workloads }}
  - name: workloads.podberth.svc
    {{- include "podberth.client" (list . "/validate") | nindent 4 }}
    rules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets], scope: "*"}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: "*"}
    {{- include "podberth.exclusion" . | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: None
  {{- end }}
