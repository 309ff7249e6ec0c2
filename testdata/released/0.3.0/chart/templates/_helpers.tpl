{{- define "podberth.namespace" -}}
{{ .Values.namespace | default .Release.Namespace }}
{{- end -}}

{{/* The data of the policies' ConfigMap. A preset's file must not be named as a policy. */}}
{{- define "podberth.files" -}}
{{- $files := dict -}}
{{- range $name, $policy := .Values.policies | default (dict "policy.yaml" (.Files.Get "files/policy.yaml")) -}}
{{- $_ := set $files $name (kindIs "string" $policy | ternary $policy (toYaml $policy)) -}}
{{- end -}}
{{- range .Values.presets -}}
{{- if .config }}{{ $_ := set $files (printf "%s.conf" .name) .config }}{{ end -}}
{{- end -}}
{{ toYaml $files }}
{{- end -}}

{{- define "podberth.registration" -}}
name: podberth
labels: {admissions.enforcer/disabled: "true"}
annotations:
  admissions.enforcer/disabled: "true"
  {{- if eq .Values.certificates.issuer "cert-manager" }}
  cert-manager.io/inject-ca-from: {{ include "podberth.namespace" . }}/podberth
  {{- end }}
{{- end -}}

{{/* What all webhooks share. It takes the root, and the path. */}}
{{- define "podberth.client" -}}
{{- $root := index . 0 -}}
admissionReviewVersions: [v1]
clientConfig:
  service: {namespace: {{ include "podberth.namespace" $root | quote }}, name: podberth, port: 8443, path: {{ index . 1 }}}
  {{- if eq $root.Values.certificates.issuer "own" }}
  caBundle: {{ required "certificates.caBundle is needed with your own certificate" $root.Values.certificates.caBundle | b64enc }}
  {{- end }}
{{- end -}}

{{- define "podberth.exclusion" -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ prepend .Values.excludeNamespaces (include "podberth.namespace" .) | uniq | toJson }}
{{- end -}}

{{/*
Helm turns 1.10 into 1.1 before any template runs, so such a number is refused wherever its spelling could matter.
It cannot in a bound on a resource. It takes a value, and the path to it.
*/}}
{{- define "podberth.refuseFractions" -}}
{{- $value := index . 0 -}}
{{- $path := index . 1 -}}
{{- if or (kindIs "map" $value) (kindIs "slice" $value) -}}
  {{- range $key, $child := $value -}}
    {{- if ne (toString $key) "resources" }}{{ include "podberth.refuseFractions" (list $child (printf "%s.%v" $path $key)) }}{{ end -}}
  {{- end -}}
{{- else if and (kindIs "float64" $value) (ne (floor $value) $value) -}}
  {{- fail (printf "%s is the number %v to Helm, which drops a trailing zero. Put it in quotes, or give the policy as text" $path $value) -}}
{{- end -}}
{{- end -}}
