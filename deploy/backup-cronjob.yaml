# Sweeps the cluster into the store every hour, with no change to any Composition.
# Set the image, the store, the cluster id and the role's ARN.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: enbr-backup
  namespace: crossplane-system
  annotations:
    # For IRSA. Remove it if you use anything else.
    eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT_ID:role/enbr-function
---
# Crossplane adds each XR's and provider's types to this role. It holds no Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: enbr-backup
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: crossplane-view}
subjects:
  - {kind: ServiceAccount, name: enbr-backup, namespace: crossplane-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: enbr-backup
  namespace: crossplane-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [enbr-settings]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: enbr-backup
  namespace: crossplane-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: enbr-backup}
subjects:
  - {kind: ServiceAccount, name: enbr-backup, namespace: crossplane-system}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: enbr-backup
  namespace: crossplane-system
spec:
  # On a rebuilt cluster, suspend it until the recovery is over.
  schedule: "23 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 3000
      template:
        spec:
          serviceAccountName: enbr-backup
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 2000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: backup
              image: ghcr.io/OWNER/enbr-runtime:VERSION
              command: [enbr, backup, --backup-scope=all, --yes]
              env:
                - {name: ENBR_STORE, value: "dynamodb://external-name-backup?region=us-west-2"}
                - {name: CLUSTER_ID, value: prod}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
