apiVersion: v1
kind: ServiceAccount
metadata:
  name: enbr-pipeline
---
# To read the store.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: enbr-pipeline
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: enbr-pipeline
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: enbr-pipeline}
subjects:
  - {kind: ServiceAccount, name: enbr-pipeline}
---
# To apply the manifests. List the types of yours.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: enbr-pipeline
rules:
  - apiGroups: [example.org]
    resources: [databases]
    verbs: [get, create, patch]
  - apiGroups: [organizations.aws.upbound.io]
    resources: [accounts]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: enbr-pipeline
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: enbr-pipeline}
subjects:
  - {kind: ServiceAccount, name: enbr-pipeline}
