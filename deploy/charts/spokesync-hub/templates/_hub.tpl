{{- define "hub.redisName" -}}
{{ include "spokesync.name" . | trimSuffix "-hub" }}-redis
{{- end }}

{{- define "hub.redisSelector" -}}
app.kubernetes.io/name: spokesync-redis
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "hub.redisMetadata" -}}
name: {{ include "hub.redisName" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "hub.redisSelector" . | nindent 2 }}
  app.kubernetes.io/part-of: spokesync
{{- end }}

{{- define "hub.redisHost" -}}
{{ include "hub.redisName" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "hub.redisUrl" -}}
{{- $scheme := ternary "rediss" "redis" .Values.redis.tls.enabled }}
{{- .Values.redis.url | default (printf "%s://%s:%v" $scheme (include "hub.redisHost" .) .Values.redis.bundled.service.port) }}
{{- end }}

{{- define "hub.redisPasswordRef" -}}
secretKeyRef:
  name: {{ .Values.redis.passwordSecret.name | default (include "hub.redisName" .) }}
  key: {{ .Values.redis.passwordSecret.key }}
{{- end }}

{{/* Empty when there is no certificate to mount. */}}
{{- define "hub.redisTlsSecret" -}}
{{- if .Values.redis.url }}{{ .Values.redis.tls.secretName }}
{{- else if .Values.redis.tls.enabled }}{{ .Values.redis.tls.secretName | default (print (include "hub.redisName" .) "-tls") }}
{{- end }}
{{- end }}

{{/* What the generated certificate is for, separated by commas. */}}
{{- define "hub.redisCertificateHosts" -}}
{{- $outside := (urlParse .Values.redis.agentUrl).hostname }}
{{- concat (list (include "hub.redisHost" .) $outside) .Values.redis.tls.extraHosts | compact | uniq | join "," }}
{{- end }}

{{/* Takes service (its values) and port (the name of the container's). */}}
{{- define "hub.serviceSpec" -}}
type: {{ .service.type }}
{{- with .service.loadBalancerSourceRanges }}
loadBalancerSourceRanges: {{- toYaml . | nindent 2 }}
{{- end }}
ports:
  - name: {{ .port }}
    port: {{ .service.port }}
    targetPort: {{ .port }}
    {{- with .service.nodePort }}
    nodePort: {{ . }}
    {{- end }}
{{- end }}
