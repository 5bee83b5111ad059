# The XR that Crossplane made for the claim team-a/network.
apiVersion: example.org/v1
kind: XNetwork
metadata:
  name: network-x7k2p
  uid: 11111111-1111-4111-8111-111111111111
  labels:
    crossplane.io/composite: network-x7k2p
    crossplane.io/claim-name: network
    crossplane.io/claim-namespace: team-a
spec:
  cidrBlock: 10.20.0.0/16
  claimRef:
    apiVersion: example.org/v1
    kind: Network
    name: network
    namespace: team-a
