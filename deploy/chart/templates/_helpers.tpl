{{/* Names are fixed: cloud roles trust them, and a cluster has only one enbr. */}}
{{- define "enbr.webhookName" -}}
enbr-webhook
{{- end }}

{{- define "enbr.labels" -}}
app.kubernetes.io/name: enbr
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "enbr.webhookSelector" -}}
app.kubernetes.io/name: enbr
app.kubernetes.io/component: webhook
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes a list: the root and a name. */}}
{{- define "enbr.metadata" -}}
name: {{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "enbr.labels" (first .) | nindent 2 }}
{{- end }}

{{/* The Crossplane package. It embeds the runtime, so the webhook's pods run it too. */}}
{{- define "enbr.image" -}}
{{- with .Values.image -}}
{{- if eq (base .repository) "enbr-runtime" }}
{{- fail "image.repository must name enbr's Crossplane package, such as ghcr.io/OWNER/enbr. Crossplane cannot install enbr-runtime." }}
{{- end -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "enbr.pullSecrets" -}}
{{- range .Values.image.pullSecrets }}
- name: {{ . | quote }}
{{- end }}
{{- end }}

{{/* The Secret with the sealing keys, or nothing. */}}
{{- define "enbr.sealingSecret" -}}
{{- if .Values.sealing.enabled }}{{ .Values.sealing.secretName }}{{ end }}
{{- end }}

{{/* It is optional, so that a pod starts without it and says what is missing. */}}
{{- define "enbr.sealingVolume" -}}
{name: sealing-keys, secret: {secretName: {{ include "enbr.sealingSecret" . | quote }}, optional: true}}
{{- end }}

{{- define "enbr.podSecurity" -}}
runAsNonRoot: true
runAsUser: 2000
runAsGroup: 2000
fsGroup: 2000
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "enbr.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* Workload identity: what a ServiceAccount, a pod and a container each need. */}}
{{- define "enbr.identityAnnotations" -}}
{{- with .Values.workloadIdentity.aws.roleArn }}
eks.amazonaws.com/role-arn: {{ . | quote }}
{{- end }}
{{- with .Values.workloadIdentity.gcp.serviceAccount }}
iam.gke.io/gcp-service-account: {{ . | quote }}
{{- end }}
{{- with .Values.workloadIdentity.azure.clientId }}
azure.workload.identity/client-id: {{ . | quote }}
{{- end }}
{{- with .Values.workloadIdentity.azure.tenantId }}
azure.workload.identity/tenant-id: {{ . | quote }}
{{- end }}
{{- end }}

{{- define "enbr.identityLabels" -}}
{{- if .Values.workloadIdentity.azure.clientId -}}
azure.workload.identity/use: "true"
{{- end }}
{{- end }}

{{/* A container's env and envFrom. Takes a list: the root, and the container's own variables. */}}
{{- define "enbr.environment" -}}
{{- $values := (first .).Values }}
{{- $env := list }}
{{- range $name, $value := last . }}
{{- $env = append $env (dict "name" $name "value" $value) }}
{{- end }}
{{- with $values.workloadIdentity.azure.storageAccount }}
{{- $env = append $env (dict "name" "AZURE_STORAGE_ACCOUNT_NAME" "value" .) }}
{{- end }}
{{- with concat $env $values.env }}
env:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.envFrom }}
envFrom:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* A ServiceAccount with the workload identity. Takes a list: the root and a name. */}}
{{- define "enbr.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "enbr.metadata" . | nindent 2 }}
  {{- with include "enbr.identityAnnotations" (first .) }}
  annotations:
    {{- . | trim | nindent 4 }}
  {{- end }}
{{- end }}

{{/*
A role and its binding. Takes a dict: root, name, account, rules, and for a Role, its namespace.
*/}}
{{- define "enbr.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := pick . "name" "namespace" }}
{{- $_ := set $metadata "labels" (include "enbr.labels" .root | fromYaml) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{/* The rule to get one object of the core group. Takes a list: a resource and a name. */}}
{{- define "enbr.getRule" -}}
{apiGroups: [""], resources: [{{ first . }}], resourceNames: [{{ last . | quote }}], verbs: [get]}
{{- end }}

{{/* It is granted in every namespace, because the store may name one that the chart was in before. */}}
{{- define "enbr.getLeaseRule" -}}
{apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [enbr-role], verbs: [get]}
{{- end }}

{{/* Lets an account find the control plane id `auto`, and its role. Takes a list: the root and the account. */}}
{{- define "enbr.grantKubeSystem" -}}
{{- $rule := include "enbr.getRule" (list "namespaces" "kube-system") | fromYaml }}
{{- $lease := include "enbr.getLeaseRule" . | fromYaml }}
{{- $name := printf "%s-kube-system" (last .) }}
{{- include "enbr.grant" (dict "root" (first .) "name" $name "account" (last .) "rules" (list $rule $lease)) }}
{{- end }}
