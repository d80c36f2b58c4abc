#!/bin/sh
# Usage: prepare.sh FOLDER MANAGEMENT_ADDRESS EDGE_1_ADDRESS EDGE_2_ADDRESS
# Writes kubeconfigs that work from other containers, and creates the namespaces and CRDs. Safe to repeat.
set -eu
clusters=$1

prepare() {
  name=$1 address=$2 namespace=$3
  kubeconfig="$clusters/$name/kubeconfig"
  sed "s|https://127.0.0.1:6443|https://$address|" "$clusters/$name/k3s.yaml" > "$kubeconfig"
  # This runs as root and spokesync does not. Only these containers mount the folder.
  chmod 644 "$kubeconfig"
  chmod 777 "$clusters/$name"
  kubectl --kubeconfig "$kubeconfig" create namespace "$namespace" --dry-run=client -o yaml |
    kubectl --kubeconfig "$kubeconfig" apply --server-side -f -
}

prepare management "$2" "$HUB_NAMESPACE"
prepare edge-1 "$3" "$AGENT_NAMESPACE"
prepare edge-2 "$4" "$AGENT_NAMESPACE"

export KUBECONFIG="$clusters/management/kubeconfig"
crds="$(dirname "$0")/../crds"
kubectl apply --server-side --force-conflicts -f "$crds"
kubectl wait --for=condition=Established -f "$crds"
