apiVersion: example.org/v1
kind: UserAccessKey
metadata:
  name: deployer
  namespace: shop
spec: {}
