{{- $redis := .Values.redis }}
{{- if and (not $redis.url) $redis.agentUrl (ne $redis.tls.enabled (hasPrefix "rediss://" $redis.agentUrl)) }}
{{- fail "redis.agentUrl must start with rediss:// when redis.tls.enabled is true, and with redis:// when it is false" }}
{{- end }}
{{- if and $redis.url $redis.tls.enabled (not (hasPrefix "rediss" $redis.url)) }}
{{- fail "redis.tls.enabled is for the bundled Redis; for an outside one, start redis.url with rediss" }}
{{- end }}

{{- $env := list }}
{{- $secrets := dict }}
{{- $args := list "--listen=:8080" (print "--api-auth=" .Values.api.auth) (print "--resource-class=" .Values.resourceClass) }}
{{- $args = concat $args (list (print "--redis-url=" (include "hub.redisUrl" .)) (print "--redis-acl=" $redis.acl)) }}
{{- with $redis.agentUrl }}
{{- $env = append $env (dict "name" "SPOKESYNC_AGENT_REDIS_URL" "value" .) }}
{{- end }}
{{- if or (not $redis.url) $redis.passwordSecret.name }}
{{- $env = append $env (dict "name" "SPOKESYNC_REDIS_PASSWORD" "valueFrom" (include "hub.redisPasswordRef" . | fromYaml)) }}
{{- end }}
{{- with include "hub.redisTlsSecret" . }}
{{- $_ := set $secrets "redis-ca" (dict "secretName" . "items" (list (dict "key" "ca.crt" "path" "ca.crt"))) }}
{{- $args = append $args "--redis-ca-file=/etc/spokesync/redis-ca/ca.crt" }}
{{- end }}
{{- with $redis.tls.clientSecretName }}
{{- $_ := set $secrets "redis-client" (dict "secretName" .) }}
{{- $args = append $args "--redis-cert-file=/etc/spokesync/redis-client/tls.crt" }}
{{- $args = append $args "--redis-key-file=/etc/spokesync/redis-client/tls.key" }}
{{- end }}
{{- with .Values.api.tlsSecretName }}
{{- $_ := set $secrets "api" (dict "secretName" .) }}
{{- $args = concat $args (list "--tls-cert-file=/etc/spokesync/api/tls.crt" "--tls-key-file=/etc/spokesync/api/tls.key") }}
{{- end }}
{{- with .Values.watchNamespaces }}
{{- $args = append $args (print "--watch-namespace=" (join "," .)) }}
{{- end }}
{{- with .Values.selectKinds }}
{{- $kinds := list "Secret" "ConfigMap" }}
{{- range . }}
{{- $kinds = append $kinds (print .kind "." .group | trimSuffix ".") }}
{{- end }}
{{- $args = append $args (print "--select-kinds=" (join "," $kinds)) }}
{{- end }}
{{- $ports := list (dict "name" "api" "containerPort" 8080) }}
{{ include "spokesync.deployment" (dict "root" . "args" $args "env" $env "ports" $ports "secrets" $secrets) }}
{{ include "spokesync.companions" . }}
