{{- /* It starts from the Kustomize base's own objects, and sets what the values choose. */ -}}
{{- $values := .Values -}}
{{- range .Files.Get "files/deployment.yaml" | splitList "\n---\n" -}}
{{- $object := fromYaml . -}}
{{- $_ := set $object.metadata "namespace" (include "podberth.namespace" $) -}}
{{- if eq $object.kind "Deployment" -}}
  {{- $pod := $object.spec.template.spec -}}
  {{- $container := first $pod.containers -}}
  {{- $args := $container.args -}}
  {{- if ne $values.certificates.issuer "podberth" -}}
    {{- $args = concat (list "serve" "--tls-cert=/etc/podberth/tls/tls.crt" "--tls-key=/etc/podberth/tls/tls.key") (slice $args 3) -}}
    {{- $_ := set $container "volumeMounts" (append $container.volumeMounts (dict "name" "tls" "mountPath" "/etc/podberth/tls" "readOnly" true)) -}}
    {{- $_ := set $pod "volumes" (append $pod.volumes (dict "name" "tls" "secret" (dict "secretName" "podberth-tls"))) -}}
    {{- $_ := set $object.metadata.annotations "podberth/ca-secret" "podberth-tls" -}}
  {{- end -}}
  {{- range $values.presets -}}
    {{- $file := empty .config | ternary "" (printf "=/etc/podberth/policy/%s.conf" .name) -}}
    {{- $args = append $args (printf "--preset=%s%s" .name $file) -}}
  {{- end -}}
  {{- if $values.components.isolation }}{{ $args = append $args "--strict-receipts" }}{{ end -}}
  {{- if $values.components.split }}{{ $args = append $args "--split" }}{{ end -}}
  {{- if $values.components.splitFallback }}{{ $args = append $args "--split-fallback=podberth-fallback" }}{{ end -}}
  {{- if $values.components.keptn }}{{ $args = append $args "--preset=keptn" }}{{ end -}}
  {{- $_ := set $container "args" (concat $args $values.extraArgs) -}}

  {{- $image := printf "%s:%s" $values.image.repository ($values.image.tag | default $.Chart.AppVersion) -}}
  {{- with $values.image.digest }}{{ $image = printf "%s@%s" $image . }}{{ end -}}
  {{- $_ := set $container "image" $image -}}
  {{- $_ := set $container "imagePullPolicy" $values.image.pullPolicy -}}
  {{- $_ := set $container "resources" $values.resources -}}
  {{- with $values.image.pullSecrets }}{{ $_ := set $pod "imagePullSecrets" . }}{{ end -}}
  {{- with $values.affinity }}{{ $_ := set $pod "affinity" . }}{{ end -}}
  {{- range list "priorityClassName" "nodeSelector" "tolerations" -}}
    {{- if get $values . }}{{ $_ := set $pod . (get $values .) }}{{ else }}{{ $_ := unset $pod . }}{{ end -}}
  {{- end -}}
  {{- $_ := set $object.spec "replicas" $values.replicas -}}
  {{- if $values.openshift }}{{ $_ := set $pod "securityContext" (omit $pod.securityContext "runAsUser" "runAsGroup") }}{{ end -}}
  {{- if $values.hostNetwork -}}
    {{- $_ := set $pod "hostNetwork" true -}}
    {{- $_ := set $pod "dnsPolicy" "ClusterFirstWithHostNet" -}}
    {{- $_ := set $object.spec.strategy "rollingUpdate" (dict "maxUnavailable" 1 "maxSurge" 0) -}}
  {{- end -}}
  {{- $metadata := $object.spec.template.metadata -}}
  {{- $_ := set $metadata "labels" (merge $metadata.labels ($values.podLabels | default dict)) -}}
  {{- /* A new policy rolls the pods, so that one which they cannot load fails the release. */ -}}
  {{- $checksum := dict "podberth/policy-checksum" (include "podberth.files" $ | sha256sum) -}}
  {{- $_ := set $metadata "annotations" (merge $checksum ($values.podAnnotations | default dict)) -}}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
