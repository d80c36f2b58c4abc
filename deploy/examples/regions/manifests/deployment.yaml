apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  # One whole expression keeps its type, so this becomes a number.
  replicas: "${has(cluster.values.replicas) ? cluster.values.replicas : 1}"
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          envFrom:
            - configMapRef: {name: settings}
