# enbr must be on the PATH. Set the store and the cluster id in enbr.yaml, then:
#
#   kustomize build --enable-alpha-plugins --enable-exec .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manifests.yaml
transformers:
  - enbr.yaml
