# The same claim on a rebuilt cluster. Its XR has a new name and a new UID.
apiVersion: example.org/v1
kind: XNetwork
metadata:
  name: network-9qw4d
  uid: 22222222-2222-4222-8222-222222222222
  labels:
    crossplane.io/composite: network-9qw4d
    crossplane.io/claim-name: network
    crossplane.io/claim-namespace: team-a
  annotations:
    # Fail rather than create a resource anew. Remove it once everything is Ready.
    fn.crossplane.io/restore-only: "true"
spec:
  cidrBlock: 10.20.0.0/16
  claimRef:
    apiVersion: example.org/v1
    kind: Network
    name: network
    namespace: team-a
