{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "spokesync.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "spokesync.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    {{- include "spokesync.admit" (dict "port" "metrics" "from" $policy.metricsFrom) | nindent 4 }}
  {{- with $policy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
