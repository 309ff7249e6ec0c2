{{- /* This makes no object. It refuses values that would do harm. */ -}}
{{- $components := .Values.components -}}
{{- if and $components.mutateOnly $components.isolation -}}
{{- fail "components.isolation needs /validate, which components.mutateOnly turns off" -}}
{{- end -}}
{{- if and $components.splitFallback (not $components.split) -}}
{{- fail "components.splitFallback needs components.split" -}}
{{- end -}}
{{- if and $components.split (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version) -}}
{{- fail (printf "components.split needs Kubernetes 1.30 for the admission policy that confines it, and this is %s" .Capabilities.KubeVersion.Version) -}}
{{- end -}}

{{- range $name, $policy := .Values.policies -}}
{{- include "podberth.refuseFractions" (list $policy (printf "policies.%s" $name)) -}}
{{- end -}}

{{- $installed := lookup "v1" "ConfigMap" (include "podberth.namespace" .) "podberth-policy" -}}
{{- if and $installed (not (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $installed)) -}}
{{- $files := include "podberth.files" . | fromYaml -}}
{{- range $name, $text := $installed.data -}}
{{- if and (ne $text (get $files $name)) (not (hasKey $.Values.policies $name)) -}}
{{- fail (printf "podberth is installed without Helm, and its policy %s would be lost. Give it under that name in policies: see docs/install.md" $name) -}}
{{- end -}}
{{- end -}}
{{- end -}}
