{{- $args := list "--credentials=/etc/spokesync/credentials/credentials.json" }}
{{- $secrets := dict "credentials" (dict "secretName" .Values.credentialsSecret) }}
{{- with .Values.redis.tls.clientSecretName }}
{{- $_ := set $secrets "redis-client" (dict "secretName" .) }}
{{- $args = append $args "--redis-cert-file=/etc/spokesync/redis-client/tls.crt" }}
{{- $args = append $args "--redis-key-file=/etc/spokesync/redis-client/tls.key" }}
{{- end }}
{{ include "spokesync.deployment" (dict "root" . "args" $args "env" list "secrets" $secrets) }}
{{ include "spokesync.companions" . }}
