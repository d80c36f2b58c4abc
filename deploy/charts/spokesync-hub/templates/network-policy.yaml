{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $hubs := dict "podSelector" (dict "matchLabels" (include "spokesync.selector" . | fromYaml)) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "spokesync.metadata" . | nindent 2 }}
spec:
  {{- toYaml $hubs | nindent 2 }}
  policyTypes: [Ingress]
  ingress:
    {{- include "spokesync.admit" (dict "port" "api" "from" $policy.apiFrom) | nindent 4 }}
    {{- include "spokesync.admit" (dict "port" "metrics" "from" $policy.metricsFrom) | nindent 4 }}
{{- if not .Values.redis.url }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "hub.redisMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "hub.redisSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- include "spokesync.admit" (dict "port" "redis" "from" (list $hubs)) | nindent 4 }}
    {{- include "spokesync.admit" (dict "port" "redis" "from" $policy.agentsFrom) | nindent 4 }}
{{- end }}
{{- end }}
