apiVersion: externalname.fn.crossplane.io/v1beta1
kind: Input
metadata:
  name: restore
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: enbr
        args: [krm]
store: dynamodb://external-name-backup?region=us-west-2
clusterId: prod
restoreOnly: true
hooks:
  - name: protect
    type: annotation
    selectResource: databases.example.org
    ops:
      - annotations: fn.crossplane.io/enable-external-store=true
