# Install this chart in Crossplane's namespace, once for each cluster. clusterId, store,
# image.repository and sealing are required. Keep your values in Git: a rebuilt cluster needs the same ones.

# The name under which this cluster's records are filed, such as prod. Register it with
# `enbr activate`. Until then, no managed resource can be created.
clusterId: ""

# Where the records are kept: dynamodb://TABLE?region=REGION, s3://BUCKET/PREFIX,
# gs://BUCKET/PREFIX, az://CONTAINER/PREFIX or configmap://NAMESPACE.
store: ""

# Sealing encrypts the connection Secrets and generated passwords of managed resources, and brings
# them back in a rebuild. Set secretName or kmsKeyId, or else enabled: false.
sealing:
  # With false, the webhook has no access to Secrets, and such credentials are lost with the cluster.
  enabled: true
  # A Secret in this namespace with the key under `key`, and earlier keys under any other name.
  # `enbr init --sealing-key FILE` makes a key. Keep a copy outside the cluster.
  secretName: ""
  # The ARN of an AWS KMS key. With both, KMS seals, and the Secret's keys still open.
  kmsKeyId: ""

image:
  # enbr's Crossplane package, with its registry and without a tag, such as ghcr.io/OWNER/enbr. The
  # webhook and the function both run it.
  repository: ""
  # Left empty, it is the chart's appVersion.
  tag: ""
  # Such as sha256:0123... It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # The names of Secrets in this namespace.
  pullSecrets: []

# These fill the ConfigMap enbr-settings. A change reaches the pods without a restart. An empty
# value leaves enbr's default in force. No annotation can choose the cluster id or the store, or turn
# enbr off.
settings:
  # auto is the UID of the namespace kube-system, so a rebuilt cluster starts as a standby. Never
  # keep any other value in Git: two clusters would share it.
  controlPlaneId: auto
  # all or orphaned. The webhook always backs up all.
  backupScope: all
  # Refuses to create anything that has no stored name. A standby does that by itself.
  restoreOnly: false
  # immediate or verify.
  adoption: ""
  # composition, stop or stored.
  nameConflict: ""
  # stop, create or adopt.
  onRecreate: ""
  # Kinds that are safe to create again, as Kind.group, with commas between them.
  recreatable: ""
  # The other namespaces whose records any XR may start from, with commas between them. none stands
  # for cluster-scoped XRs. Left empty, a tenant reads only its own namespace's.
  allowedNamespaces: ""

# How the pods prove who they are to the store. The cloud must trust both ServiceAccounts:
# enbr-webhook and enbr-function.
workloadIdentity:
  aws:
    # For IRSA. EKS Pod Identity needs no value here.
    roleArn: ""
  gcp:
    # The Google service account to act as. Leave it empty if you grant access to the Kubernetes
    # ServiceAccounts directly.
    serviceAccount: ""
  azure:
    clientId: ""
    # Left empty, it is the cluster's tenant.
    tenantId: ""
    # The storage account that holds an az:// store.
    storageAccount: ""

# More environment for every enbr container, such as a proxy, or static keys from a Secret.
env: []
envFrom: []

webhook:
  # While no replica is ready, no managed resource can be created.
  replicas: 2
  # Other namespaces than the release's in which Crossplane or a provider runs. The webhook takes
  # requests from their ServiceAccounts to be Crossplane's, so list none in which a tenant can run a
  # pod.
  crossplaneNamespaces: [crossplane-system]
  # The API groups whose requests the webhook sees. Narrow them only if your cluster refuses a
  # wildcard, as GKE Autopilot does. Then list every group of managed resources, XRs and claims in
  # full, such as ec2.aws.upbound.io. `enbr status` names any that you have left out.
  apiGroups: ["*"]
  certificate:
    # self-signed: the webhook makes and renews it, and keeps it in the Secret enbr-webhook-tls.
    # cert-manager: cert-manager issues and renews it.
    # secret: you provide it.
    source: self-signed
    # For cert-manager: your own issuer, such as {kind: ClusterIssuer, name: internal-ca}. It must
    # put its CA in ca.crt. Left empty, the chart sets up a CA for the webhook alone.
    issuerRef: {}
    # For secret: a Secret with tls.crt and tls.key for enbr-webhook.NAMESPACE.svc, and the CA that
    # signed it, as PEM.
    secretName: ""
    ca: ""
  # The CA of the API server's client certificate, as PEM. The webhook then answers no other caller.
  # Set it only if your API server is configured to show a certificate to webhooks. By default it
  # shows none, and would be refused too.
  clientCA: ""
  # A NetworkPolicy that admits only these peers to the webhook's pods. There is none until you set
  # apiServerFrom, so the namespace's own policies apply.
  networkPolicy:
    enabled: true
    # The peers from which the API server calls, such as [{ipBlock: {cidr: 10.0.0.0/28}}].
    apiServerFrom: []
    # The peers that may read the metrics.
    metricsFrom: []
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 512Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}

# The composition function. It is installed as the Function enbr, and the webhook adds its step to
# every pipeline.
function:
  # Without it, generated names change in a rebuild, and XRs get no condition. Run `enbr uninstall`
  # before you turn it off, or the steps stay and every XR stalls.
  enabled: true
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 512Mi}

# PodMonitors and alerts. The Prometheus Operator's CRDs must be installed first.
monitoring:
  enabled: false
  # The labels by which your Prometheus selects PodMonitors and PrometheusRules.
  labels: {}
