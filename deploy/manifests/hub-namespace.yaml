# Generated from deploy/charts by `npm run generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: spokesync
  labels:
    pod-security.kubernetes.io/enforce: restricted
