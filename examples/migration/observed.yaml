# The namespaced resources once the provider has adopted them.
apiVersion: ec2.aws.m.upbound.io/v1beta1
kind: VPC
metadata:
  name: network-x7k2p-4hq9z
  namespace: team-a
  annotations:
    crossplane.io/composition-resource-name: vpc
    crossplane.io/external-name: vpc-0a1b2c3d4e5f67890
    fn.crossplane.io/stored-external-name: vpc-0a1b2c3d4e5f67890
    fn.crossplane.io/external-name-restored: "2026-03-02T09:00:00Z"
    fn.crossplane.io/stored-resource-name: network-x7k2p-4hq9z
    fn.crossplane.io/resource-name-restored: "2026-03-02T09:00:00Z"
  ownerReferences:
    - apiVersion: m.example.org/v1
      kind: Network
      name: network
      uid: 33333333-3333-4333-8333-333333333333
      controller: true
spec:
  managementPolicies: [Observe, Create, Update, LateInitialize]
  forProvider:
    region: eu-west-1
    cidrBlock: 10.20.0.0/16
status:
  conditions:
    - type: Ready
      status: "True"
      reason: Available
      lastTransitionTime: "2026-03-02T09:01:00Z"
---
apiVersion: s3.aws.m.upbound.io/v1beta1
kind: Bucket
metadata:
  name: network-x7k2p-m2w8c
  namespace: team-a
  annotations:
    crossplane.io/composition-resource-name: logs
    crossplane.io/external-name: network-x7k2p-m2w8c
    fn.crossplane.io/stored-external-name: network-x7k2p-m2w8c
    fn.crossplane.io/external-name-restored: "2026-03-02T09:00:00Z"
    fn.crossplane.io/stored-resource-name: network-x7k2p-m2w8c
    fn.crossplane.io/resource-name-restored: "2026-03-02T09:00:00Z"
  ownerReferences:
    - apiVersion: m.example.org/v1
      kind: Network
      name: network
      uid: 33333333-3333-4333-8333-333333333333
      controller: true
spec:
  managementPolicies: [Observe, Create, Update, LateInitialize]
  forProvider:
    region: eu-west-1
status:
  conditions:
    - type: Ready
      status: "True"
      reason: Available
      lastTransitionTime: "2026-03-02T09:01:00Z"
