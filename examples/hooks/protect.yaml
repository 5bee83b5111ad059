# Turns enbr on for every XR whose Composition has the enbr step.
#
#   enbr hooks run protect.yaml
#
# This starts the backups today. A rebuilt cluster gets its XRs from Git, without these
# annotations, so make the same settings there too: best in the step's input.
hooks:
  - name: protect
    type: annotation
    selectResource: composite
    ops:
      # Add fn.crossplane.io/cluster-id=NAME, unless the function's input or environment sets it.
      - name: enable
        annotations: fn.crossplane.io/backup-scope=all,fn.crossplane.io/enable-external-store=true
        inverseOp: disable
      - name: disable
        annotations: fn.crossplane.io/backup-scope-,fn.crossplane.io/enable-external-store-
