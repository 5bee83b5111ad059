apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: network
spec:
  compositeTypeRef:
    apiVersion: m.example.org/v1
    kind: Network
  mode: Pipeline
  pipeline:
    - step: compose
      functionRef:
        name: function-patch-and-transform
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          # AWS assigns a VPC's ID.
          - name: vpc
            base:
              apiVersion: ec2.aws.m.upbound.io/v1beta1
              kind: VPC
              spec:
                managementPolicies: [Observe, Create, Update, LateInitialize]
                forProvider:
                  region: eu-west-1
            patches:
              - type: FromCompositeFieldPath
                fromFieldPath: spec.cidrBlock
                toFieldPath: spec.forProvider.cidrBlock
          # A bucket is named after its object, whose name Crossplane generates.
          - name: logs
            base:
              apiVersion: s3.aws.m.upbound.io/v1beta1
              kind: Bucket
              spec:
                managementPolicies: [Observe, Create, Update, LateInitialize]
                forProvider:
                  region: eu-west-1
    - step: protect-names
      functionRef:
        name: enbr
      input:
        apiVersion: externalname.fn.crossplane.io/v1beta1
        kind: Input
        enabled: true
        clusterId: prod-eu
        backupScope: all
