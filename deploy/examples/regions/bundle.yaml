apiVersion: spokesync.dev/v1alpha1
kind: SyncBundle
metadata:
  name: storefront
spec:
  placement:
    clusterSelector:
      matchExpressions: [{key: region, operator: Exists}]
  targetNamespace: storefront
  substitute: true
  injectLabels:
    region: ${cluster.labels.region}
  overrides:
    - clusterSelector:
        matchLabels: {region: eu}
      target: {kind: ConfigMap, name: settings}
      mergePatch:
        data: {CURRENCY: EUR}
