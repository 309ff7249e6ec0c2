{{- $values := .Values.networkPolicy | default dict -}}
{{- if $values.enabled -}}
{{- $policy := .Files.Get "files/network-policy.yaml" | fromYaml -}}
{{- $_ := set $policy.metadata "namespace" (include "podberth.namespace" .) -}}
{{- with $values.from }}{{ $_ := set (first $policy.spec.ingress) "from" . }}{{ end -}}
{{- with $values.extraEgress }}{{ $_ := set $policy.spec "egress" (concat $policy.spec.egress .) }}{{ end -}}
{{ toYaml $policy }}
{{- end }}
