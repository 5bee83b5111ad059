apiVersion: externalname.fn.crossplane.io/v1beta1
kind: Input
# A ConfigMap store is lost with its cluster. For disaster recovery, name a table or a bucket,
# and give the ServiceAccount a cloud identity that may read it.
store: configmap://crossplane-system
clusterId: prod
