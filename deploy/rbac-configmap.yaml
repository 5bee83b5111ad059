# All that the ConfigMap store needs. To keep records in another namespace, change
# metadata.namespace in both objects and the name under resourceNames.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: enbr-function
  namespace: crossplane-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update, delete]
  # A missing namespace answers as a missing ConfigMap does, and must not pass for an empty store.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [crossplane-system]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: enbr-function
  namespace: crossplane-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: enbr-function
subjects:
  - kind: ServiceAccount
    name: enbr-function
    namespace: crossplane-system
