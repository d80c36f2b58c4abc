{{- /* Generated once: an upgrade looks up what the cluster already has. */}}
{{- $redis := .Values.redis }}
{{- if not (or $redis.url $redis.passwordSecret.name) }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (include "hub.redisName" .) }}
apiVersion: v1
kind: Secret
metadata: {{- include "hub.redisMetadata" . | nindent 2 }}
data:
  {{ $redis.passwordSecret.key }}: {{ dig "data" $redis.passwordSecret.key (randAlphaNum 40 | b64enc) $existing | quote }}
{{- end }}

{{- if and $redis.tls.enabled (not (or $redis.url $redis.tls.secretName)) }}
{{- $name := include "hub.redisTlsSecret" . }}
{{- $hosts := include "hub.redisCertificateHosts" . }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace $name }}
{{- $data := dig "data" dict $existing }}
{{- if ne $hosts (dig "metadata" "annotations" "spokesync.dev/certificate-hosts" "" $existing) }}
{{- /* Agents' credentials hold the CA, so new hosts get a new certificate from the same one. */}}
{{- $ca := "" }}
{{- if hasKey $data "ca.key" }}
{{- $ca = buildCustomCert (get $data "ca.crt") (get $data "ca.key") }}
{{- else }}
{{- $ca = genCA "spokesync-redis-ca" 3650 }}
{{- end }}
{{- $addresses := list }}
{{- $names := list }}
{{- range splitList "," $hosts }}
{{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ else }}{{ $names = append $names . }}{{ end }}
{{- end }}
{{- $cert := genSignedCert "spokesync-redis" $addresses $names 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hub.redisSelector" . | nindent 4 }}
  annotations:
    spokesync.dev/certificate-hosts: {{ $hosts | quote }}
    # Joined agents must still trust Redis after the hub is installed again.
    helm.sh/resource-policy: keep
data: {{- toYaml $data | nindent 2 }}
{{- end }}
