#!/bin/sh
# Check the deployment files with their own tools. No Docker engine or cluster is needed.
# On PATH: docker-compose, kustomize, kubernetes-validate and promtool.
set -eu
cd "$(dirname "$0")"

docker-compose --file ../docker-compose.yml --profile monitoring config --quiet

built=$(mktemp -d)
trap 'rm -r "$built"' EXIT
for variant in base autoscaled; do
    kustomize build "kubernetes/$variant" --output "$built/$variant.yaml"
    kubernetes-validate --strict "$built/$variant.yaml"
done

promtool check config prometheus/prometheus.yml
promtool test rules prometheus/alerts.test.yml
