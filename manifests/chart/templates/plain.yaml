{{- /* The files are copies of the Kustomize base's. Only the namespace and a few labels change. */ -}}
{{- $namespace := include "podberth.namespace" . -}}
{{- $issuer := .Values.certificates.issuer -}}
{{- $wanted := dict "rbac" true "certificates" (eq $issuer "podberth") "cert-manager" (eq $issuer "cert-manager") -}}
{{- $_ := set $wanted "split-fallback" .Values.components.splitFallback -}}
{{- $_ := set $wanted "dry-run" .Values.components.dryRun -}}
{{- range list "owners" "split" "keptn" "reader" "prometheus" -}}
{{- $_ := set $wanted . (get $.Values.components .) -}}
{{- end -}}
{{- range $name, $isWanted := $wanted -}}
{{- if $isWanted -}}
{{- $text := $.Files.Get (printf "files/%s.yaml" $name) -}}
{{- if ne $issuer "podberth" }}{{ $text = replace "podberth-certs" "podberth-tls" $text }}{{ end -}}
{{- if and (eq $name "prometheus") ($.Values.prometheus).labels -}}
{{- $text = replace "metadata: {" (printf "metadata: {labels: %s, " (toJson $.Values.prometheus.labels)) $text -}}
{{- end }}
---
{{ $text | replace "namespace: podberth" (printf "namespace: %q" $namespace) | replace ".podberth.svc" (printf ".%s.svc" $namespace) }}
{{- end -}}
{{- end -}}
{{- if .Values.createNamespace }}
---
{{ .Files.Get "files/namespace.yaml" | replace "name: podberth" (printf "name: %q" $namespace) | replace "restricted" (empty .Values.hostNetwork | ternary "restricted" "privileged") }}
{{- end }}
