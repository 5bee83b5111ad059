# The manifests to work on go in a ConfigMap of your own:
#
#   kubectl -n crossplane-system create configmap enbr-source \
#     --from-file=kustomization.yaml --from-file=manifests.yaml
#   kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: crossplane-system
resources:
  - cronjob.yaml
  - rbac.yaml
configMapGenerator:
  - name: enbr-steps
    files:
      - steps/annotate.yaml
      - steps/label.yaml
      - steps/restore.yaml
# Name your own images: one with enbr on its PATH, and one with kubectl.
images:
  - name: enbr
    newName: example.org/enbr
  - name: kubectl
    newName: example.org/kubectl
