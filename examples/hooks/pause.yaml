# Pauses XRs and then their managed resources, for a cut-over.
#
#   enbr hooks run pause.yaml
#   enbr hooks run pause.yaml managed/resume composites/resume
#
# Resuming by name also resumes what was paused for another reason, so read its plan.
hooks:
  - name: composites
    type: annotation
    selectResource: composite
    # Every XR. For one XR and all below it, write crossplane.io/composite=NAME.
    labelSelector: &selector crossplane.io/composite
    ops: &ops
      - name: pause
        annotations: crossplane.io/paused=true
        overwrite: true
        inverseOp: resume
      - name: resume
        annotations: crossplane.io/paused-
  - name: managed
    type: annotation
    selectResource: managed
    labelSelector: *selector
    ops: *ops
