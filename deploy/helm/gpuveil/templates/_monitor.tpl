{{/* Empty unless the monitor runs. An upgrade with --reuse-values may bring no value `monitor` at all. */}}
{{- define "gpuveil.runsMonitor" -}}
{{ if (.Values.monitor | default dict).enabled }}true{{ end }}
{{- end }}

{{/* The name differs from the server's, so that the server's Service, Deployment and budget never select the monitor. */}}
{{- define "gpuveil.monitorSelector" -}}
app.kubernetes.io/name: gpuveil-monitor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gpuveil.monitorLabels" -}}
{{ merge (include "gpuveil.monitorSelector" . | fromYaml) (include "gpuveil.labels" . | fromYaml) | toYaml }}
{{- end }}

{{/* Of an object of the monitor in the release's namespace. Labels come last, so that more can follow. */}}
{{- define "gpuveil.monitorMetadata" -}}
name: gpuveil-monitor
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "gpuveil.monitorLabels" . | nindent 2 }}
{{- end }}
