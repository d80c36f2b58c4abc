apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  API_URL: https://api.${cluster.labels.region}.example.com
  CURRENCY: USD
