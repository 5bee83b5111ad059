apiVersion: pkg.crossplane.io/v1
kind: Function
metadata:
  name: function-patch-and-transform
spec:
  package: xpkg.crossplane.io/crossplane-contrib/function-patch-and-transform:v0.9.3
---
apiVersion: pkg.crossplane.io/v1
kind: Function
metadata:
  name: enbr
  annotations:
    # Call an enbr-function that is already running. The package is not pulled.
    render.crossplane.io/runtime: Development
    render.crossplane.io/runtime-development-target: 127.0.0.1:9443
spec:
  package: ghcr.io/OWNER/enbr:VERSION
