{{- $name := include "enbr.webhookName" . }}
{{- $xrds := dict "apiGroups" (list "apiextensions.crossplane.io") "resources" (list "compositeresourcedefinitions") "verbs" (list "list") }}
{{- $kubeSystem := include "enbr.getRule" (list "namespaces" "kube-system") | fromYaml }}
{{- $events := dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create") }}
{{- $rules := list $xrds $kubeSystem $events }}
{{- if .Values.sealing.enabled }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "get" "create" "patch")) }}
{{- end }}
{{- /*
To set the caBundle. This has no role of its own, so that a change of source takes the permission away
before it changes the registrations, and an outgoing pod cannot overwrite the new caBundle.
*/}}
{{- if eq .Values.webhook.certificate.source "self-signed" }}
{{- $registrations := dict "mutatingwebhookconfigurations" (list $name "enbr-inject") "validatingwebhookconfigurations" (list $name) }}
{{- range $resource, $names := $registrations }}
{{- $rules = append $rules (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list $resource) "resourceNames" $names "verbs" (list "get" "patch")) }}
{{- end }}
{{- end }}
{{- include "enbr.grant" (dict "root" . "name" $name "account" $name "rules" $rules) }}
---
# The kinds come and go with providers and XRDs, and a rule for all groups would take in Secrets. So
# this gathers the roles that Crossplane's RBAC manager makes for each of them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-resources
  labels:
    {{- include "enbr.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    # To read XRs and claims, and to let those go ahead that wait. Only an XRD's role has both labels.
    - matchLabels:
        rbac.crossplane.io/aggregate-to-edit: "true"
        rbac.crossplane.io/aggregate-to-ns-edit: "true"
    # To list managed resources, and to patch those that it holds. Only a provider's role has both.
    - matchLabels:
        rbac.crossplane.io/aggregate-to-edit: "true"
        rbac.crossplane.io/aggregate-to-crossplane: "true"
    # For your own roles, if the RBAC manager is off.
    - matchLabels:
        fn.crossplane.io/aggregate-to-enbr-webhook: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-resources
  labels:
    {{- include "enbr.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-resources}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
