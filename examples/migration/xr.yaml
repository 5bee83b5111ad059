# A namespaced Crossplane v2 XR that takes over from the claim team-a/network.
apiVersion: m.example.org/v1
kind: Network
metadata:
  name: network
  namespace: team-a
  uid: 33333333-3333-4333-8333-333333333333
  annotations:
    # The key of the claim's record, as `enbr list` shows it.
    fn.crossplane.io/restore-from: team-a/network/example.org/v1/XNetwork/network-x7k2p
spec:
  cidrBlock: 10.20.0.0/16
