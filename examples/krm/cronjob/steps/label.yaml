apiVersion: externalname.fn.crossplane.io/v1beta1
kind: Input
hooks:
  - name: owner
    type: label
    selectResource: "*"
    ops:
      - labels: app=shop,release=stable
