# The base, with the number of workers left to KEDA.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - scaling.yaml
patches:
  - target: {kind: Deployment}
    patch: |-
      - op: remove
        path: /spec/replicas
