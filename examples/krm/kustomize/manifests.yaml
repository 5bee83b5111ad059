# A managed resource that no XR composes.
apiVersion: organizations.aws.upbound.io/v1beta1
kind: Account
metadata:
  name: payments
spec:
  forProvider:
    name: payments
    email: payments@example.org
---
# A claim.
apiVersion: example.org/v1
kind: Database
metadata:
  name: orders
  namespace: shop
spec:
  size: small
