# A user with two access keys, and one Secret that holds both. AWS shows each password only once,
# so the Secret asks enbr to keep them.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: useraccesskey
spec:
  compositeTypeRef:
    apiVersion: example.org/v1
    kind: UserAccessKey
  mode: Pipeline
  pipeline:
    - step: compose
      functionRef:
        name: function-python
      input:
        apiVersion: python.fn.crossplane.io/v1beta1
        kind: Script
        script: |
          def compose(req, rsp):
              name = req.observed.composite.resource["metadata"]["name"]
              iam = "iam.aws.m.upbound.io/v1beta1"
              rsp.desired.resources["user"].resource.update(
                  {"apiVersion": iam, "kind": "User", "spec": {"forProvider": {}}}
              )
              values = {}
              for n in range(2):
                  key = f"key-{n}"
                  rsp.desired.resources[key].resource.update({
                      "apiVersion": iam,
                      "kind": "AccessKey",
                      "spec": {
                          "forProvider": {"userSelector": {"matchControllerRef": True}},
                          "writeConnectionSecretToRef": {"name": f"{name}-{key}"},
                      },
                  })
                  seen = req.observed.resources.get(key)
                  details = seen.connection_details if seen else {}
                  values[f"user-{n}"] = details.get("username", b"").decode()
                  values[f"password-{n}"] = details.get("password", b"").decode()
              rsp.desired.resources["credentials"].resource.update({
                  "apiVersion": "v1",
                  "kind": "Secret",
                  "metadata": {
                      "name": f"{name}-credentials",
                      "annotations": {"fn.crossplane.io/preserve-keys": "password-0,password-1"},
                  },
                  "stringData": values,
              })
    - step: protect-names
      functionRef:
        name: enbr
      input:
        apiVersion: externalname.fn.crossplane.io/v1beta1
        kind: Input
        enabled: true
        clusterId: prod-eu
        backupScope: all
      credentials:
        - name: sealing-key
          source: Secret
          secretRef:
            namespace: crossplane-system
            name: enbr-sealing-key
