#!/bin/sh
# Usage: join.sh FOLDER CLUSTER...
# Registers the clusters, leaves each one's credentials for its agent, and pushes the example. Safe to repeat.
set -eu
clusters=$1
shift
export KUBECONFIG="$clusters/management/kubeconfig"

for name in "$@"; do
  spokesync join "$name" -n "$HUB_NAMESPACE" --label tier=edge --credentials-file "$clusters/$name/credentials.json"
done

spokesync push example -n "$HUB_NAMESPACE" -f "$(dirname "$0")/example.yaml" \
  --cluster-selector tier=edge --target-namespace "$EXAMPLE_NAMESPACE"
