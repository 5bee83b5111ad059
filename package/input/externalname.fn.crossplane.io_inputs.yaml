# The schema of the step input, for editors and validators. Crossplane does not install it.
# tests/packaging/test_input_schema.py keeps it equal to the parser.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inputs.externalname.fn.crossplane.io
spec:
  group: externalname.fn.crossplane.io
  scope: Namespaced
  names:
    kind: Input
    listKind: InputList
    plural: inputs
    singular: input
    categories: [crossplane]
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: >-
            The settings of an enbr pipeline step. Each field is optional, and wins over the XR's
            annotations, the function's config folder and its environment.
          type: object
          properties:
            apiVersion:
              description: Always externalname.fn.crossplane.io/v1beta1.
              type: string
            kind:
              description: Always Input.
              type: string
            metadata:
              type: object
            enabled:
              description: Back up and restore names. Off unless some source turns it on.
              type: boolean
            clusterId:
              description: >-
                Keeps this control plane's records apart from others in the same store. A rebuilt
                cluster must use the id of the one that it replaces. If no source sets it, "default".
              type: string
            store:
              description: >-
                Where records are kept: dynamodb://TABLE?region=REGION, configmap://NAMESPACE,
                sqlite:///ABSOLUTE/PATH, s3://BUCKET/PREFIX, gs://BUCKET/PREFIX,
                az://CONTAINER/PREFIX, memory:// (not durable) or none (AWS tags only).
              type: string
            backupScope:
              description: >-
                Whose external names are added to the store. "orphaned" leaves out resources whose
                policies say that they delete. The default is "all" with a control plane id, and
                otherwise "orphaned".
              type: string
              enum: [orphaned, all]
            adoption:
              description: >-
                "verify" only observes a restored resource until it is Ready, so a dead ID creates
                nothing. "immediate", the default, gives it its own policies at once.
              type: string
              enum: [immediate, verify]
            restoreOnly:
              description: Write nothing to the store, and fail rather than create a resource anew.
              type: boolean
            allowedNamespaces:
              description: >-
                Other namespaces whose records a namespaced or claimed XR may restore from, or "*"
                for all. The records of XRs without a namespace or claim are under "none".
              type: array
              items:
                type: string
            nameConflict:
              description: >-
                What a new resource gets if its composition sets another external name than the
                stored one. "composition" uses the composition's, with a warning. "stop" stops the
                pipeline. "stored" adopts the stored name. With a control plane id, the default is
                "stored" in a rebuild and "stop" at other times. Without one, it is "composition".
              type: string
              enum: [composition, stop, stored]
            onRecreate:
              description: >-
                What a new XR does if an earlier one on this control plane stored IDs whose cloud
                resources were deleted with it. "stop", the default, stops the pipeline. "create"
                has new ones created. "adopt" restores the IDs. It needs a control plane id.
              type: string
              enum: [stop, create, adopt]
            recreatable:
              description: >-
                Kinds that you know to be safe to create again, as Kind.group or, for every group,
                Kind. They are exempt from restoreOnly and from holds, as are the kinds that enbr
                knows to exist only inside the cluster.
              type: array
              items:
                type: string
            awsTags:
              description: Tag AWS resources, and find them by those tags when the store has no entry.
              type: object
              properties:
                enabled:
                  description: Turn tagging and the search on. Required with tagFilters.
                  type: boolean
                tagFilters:
                  description: Further tags that a cloud resource must carry to be adopted.
                  type: array
                  items:
                    type: object
                    required: [key]
                    oneOf:
                      - required: [value]
                      - required: [valuePath]
                    properties:
                      key:
                        description: The tag's key.
                        type: string
                      value:
                        description: The tag's value.
                        type: string
                      valuePath:
                        description: Where the XR holds the value, as in spec.parameters.team.
                        type: string
                      strategy:
                        description: Optional. Repeats which of value and valuePath is given.
                        type: string
                        enum: [value, valuePath]
            sealing:
              description: Encryption of the secret values that are kept with a record.
              type: object
              properties:
                kmsKeyId:
                  description: The ID, ARN or alias of a symmetric AWS KMS key.
                  type: string
            hooks:
              description: Edits to the labels and annotations of desired resources, run in order.
              type: array
              maxItems: 1000
              items:
                type: object
                required: [type, selectResource, ops]
                properties:
                  name:
                    description: A name that no other hook has. The default is hook-N.
                    type: string
                  type:
                    description: What the hook's ops edit.
                    type: string
                    enum: [label, annotation]
                  selectResource:
                    description: The type of resource to edit, as kubectl names it.
                    type: string
                  namespace:
                    description: Edit only resources in this namespace.
                    type: string
                  labelSelector:
                    description: >-
                      Edit only resources with these labels: text such as "app=web,tier!=db", or an
                      object with matchLabels and matchExpressions.
                    x-kubernetes-preserve-unknown-fields: true
                  nameSelector:
                    description: Edit only resources whose whole name matches this pattern.
                    type: string
                  overwrite:
                    description: The ops' default for overwrite. If left out, false.
                    type: boolean
                  onError:
                    description: The ops' default for onError. If left out, fail.
                    type: string
                    enum: [fail, continue]
                  timeout:
                    description: The ops' default for timeout. If left out, 300 seconds.
                    x-kubernetes-int-or-string: true
                  ops:
                    description: The edits, run in order.
                    type: array
                    minItems: 1
                    maxItems: 1000
                    items:
                      type: object
                      oneOf:
                        - required: [labels]
                        - required: [annotations]
                      properties:
                        name:
                          description: A name that no other op of the hook has. The default is op-N.
                          type: string
                        labels:
                          description: In a label hook, a list such as "set=value,remove-".
                          type: string
                        annotations:
                          description: In an annotation hook, a list such as "set=value,remove-".
                          type: string
                        overwrite:
                          description: Allow the op to replace a different value.
                          type: boolean
                        onError:
                          description: Whether a failed op stops the pipeline or only warns.
                          type: string
                          enum: [fail, continue]
                        timeout:
                          description: Seconds, or a duration such as 5m. Only the CLI uses it.
                          x-kubernetes-int-or-string: true
                        inverseOp:
                          description: The op that undoes this one, as OP or HOOK/OP.
                          type: string
