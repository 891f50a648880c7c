apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: stream-svdd
    includeSelectors: true
resources:
  - workers.yaml
images:
  - name: stream-svdd # add newName, with the place that you pushed it to
    newTag: 0.1.0
configMapGenerator:
  - name: stream-svdd
    files:
      - settings.toml
