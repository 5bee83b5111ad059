# An invented cluster, as `kubectl get composite,managed -A -o yaml` would list it (shortened):
# the claim shop/storefront, with a DNS zone, its delegation, a bucket and a nested network.
apiVersion: v1
kind: List
items:
  - apiVersion: example.org/v1
    kind: XSite
    metadata:
      name: storefront-x7k2p
      uid: 0b1f6c1e-5d0a-4c53-9a57-2f0e6d1c8a01
      labels: &labels
        crossplane.io/composite: storefront-x7k2p
        crossplane.io/claim-name: storefront
        crossplane.io/claim-namespace: shop
    spec:
      domain: shop.example.org
      claimRef: {apiVersion: example.org/v1, kind: Site, name: storefront, namespace: shop}
      compositionRef: {name: site}
      resourceRefs:
        - {apiVersion: example.org/v1, kind: XNetwork, name: storefront-x7k2p-4hq9z}
        - {apiVersion: route53.aws.upbound.io/v1beta1, kind: Record, name: storefront-x7k2p-t6bnd}
        - {apiVersion: route53.aws.upbound.io/v1beta1, kind: Zone, name: storefront-x7k2p-m2w8c}
        - {apiVersion: s3.aws.upbound.io/v1beta1, kind: Bucket, name: storefront-x7k2p-9fd5r}
  - apiVersion: route53.aws.upbound.io/v1beta1
    kind: Zone
    metadata:
      name: storefront-x7k2p-m2w8c
      labels: *labels
      annotations:
        crossplane.io/composition-resource-name: zone
        crossplane.io/external-name: Z0412763QK5W2EXAMPLE
      ownerReferences: &site
        - apiVersion: example.org/v1
          kind: XSite
          name: storefront-x7k2p
          uid: 0b1f6c1e-5d0a-4c53-9a57-2f0e6d1c8a01
          controller: true
    spec:
      deletionPolicy: Delete
      forProvider: {name: shop.example.org}
    status: &ready
      conditions:
        - {type: Ready, status: "True"}
  - apiVersion: route53.aws.upbound.io/v1beta1
    kind: Record
    metadata:
      name: storefront-x7k2p-t6bnd
      labels: *labels
      annotations:
        crossplane.io/composition-resource-name: delegation
        crossplane.io/external-name: Z09951301PARENTEXAMPLE_shop.example.org_NS
      ownerReferences: *site
    spec:
      deletionPolicy: Orphan
      forProvider: {name: shop.example.org, type: NS, zoneId: Z09951301PARENTEXAMPLE}
    status: *ready
  - apiVersion: s3.aws.upbound.io/v1beta1
    kind: Bucket
    metadata:
      name: storefront-x7k2p-9fd5r
      labels: *labels
      annotations:
        crossplane.io/composition-resource-name: assets
        crossplane.io/external-name: storefront-x7k2p-9fd5r
      ownerReferences: *site
    spec:
      deletionPolicy: Orphan
      forProvider: {region: eu-west-1}
    status: *ready
  - apiVersion: example.org/v1
    kind: XNetwork
    metadata:
      name: storefront-x7k2p-4hq9z
      uid: 7c3e2a90-41b7-4f6d-8d12-b95a0c7e3f02
      labels: *labels
      annotations:
        crossplane.io/composition-resource-name: network
      ownerReferences: *site
    spec:
      compositionRef: {name: network}
      resourceRefs:
        - {apiVersion: ec2.aws.upbound.io/v1beta1, kind: Subnet, name: storefront-x7k2p-kz8v6}
        - {apiVersion: ec2.aws.upbound.io/v1beta1, kind: VPC, name: storefront-x7k2p-gj7xs}
  - apiVersion: ec2.aws.upbound.io/v1beta1
    kind: VPC
    metadata:
      name: storefront-x7k2p-gj7xs
      labels: *labels
      annotations:
        crossplane.io/composition-resource-name: vpc
        crossplane.io/external-name: vpc-0a1b2c3d4e5f67890
      ownerReferences: &network
        - apiVersion: example.org/v1
          kind: XNetwork
          name: storefront-x7k2p-4hq9z
          uid: 7c3e2a90-41b7-4f6d-8d12-b95a0c7e3f02
          controller: true
    spec:
      deletionPolicy: Orphan
      forProvider: {region: eu-west-1, cidrBlock: 10.20.0.0/16}
    status: *ready
  - apiVersion: ec2.aws.upbound.io/v1beta1
    kind: Subnet
    metadata:
      name: storefront-x7k2p-kz8v6
      labels: *labels
      annotations:
        crossplane.io/composition-resource-name: subnet
        crossplane.io/external-name: subnet-0f9e8d7c6b5a43210
      ownerReferences: *network
    spec:
      deletionPolicy: Orphan
      forProvider: {region: eu-west-1, cidrBlock: 10.20.1.0/24, vpcId: vpc-0a1b2c3d4e5f67890}
    status: *ready
