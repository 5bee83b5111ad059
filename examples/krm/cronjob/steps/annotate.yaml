apiVersion: externalname.fn.crossplane.io/v1beta1
kind: Input
hooks:
  - name: protect
    type: annotation
    selectResource: databases.example.org
    ops:
      - annotations: fn.crossplane.io/enable-external-store=true
