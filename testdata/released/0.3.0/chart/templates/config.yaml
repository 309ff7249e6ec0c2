apiVersion: v1
kind: ConfigMap
metadata:
  name: podberth-policy
  namespace: {{ include "podberth.namespace" . | quote }}
  annotations: {podberth/version: {{ .Chart.AppVersion | quote }}}
data: {{- include "podberth.files" . | nindent 2 }}
{{- if .Values.components.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: podberth-dashboard
  namespace: {{ include "podberth.namespace" . | quote }}
  labels: {grafana_dashboard: "1"}
data:
  dashboard.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
