apiVersion: spokesync.dev/v1alpha1
kind: SyncBundle
metadata:
  name: pull-secret
spec:
  sources:
    - select: {apiVersion: v1, kind: Secret, name: registry}
  placement:
    clusterSelector: {}
  targetNamespaceSelector:
    matchLabels: {registry-access: "true"}
