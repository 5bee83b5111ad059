apiVersion: meta.pkg.crossplane.io/v1
kind: Function
metadata:
  name: enbr
  annotations:
    meta.crossplane.io/license: Apache-2.0
    meta.crossplane.io/description: >-
      Backs up the external names of composed resources, and restores them when a control plane is
      rebuilt, so that cloud resources are adopted instead of duplicated.
    meta.crossplane.io/readme: >-
      Add this function as the last step of a Composition's pipeline, with an Input of
      externalname.fn.crossplane.io/v1beta1 that sets enabled, clusterId and store. The composite
      resource's ExternalNamesProtected condition then says whether its names are safe.
spec: {}
