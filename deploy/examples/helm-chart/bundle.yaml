apiVersion: spokesync.dev/v1alpha1
kind: SyncBundle
metadata:
  name: shop
spec:
  placement:
    clusterSelector:
      matchLabels: {env: prod}
  targetNamespace: shop
