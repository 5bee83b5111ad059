{{- /*
The API server evaluates these conditions itself, so a settled resource causes no request, and an
outage of the webhook stops nothing that they do not select. It skips a webhook if any condition is
false, even if another fails. So the later ones may rely on the earlier ones.
*/}}
{{- $name := include "enbr.webhookName" . }}
{{- $self := printf "system:serviceaccount:%s:%s" .Release.Namespace $name }}

{{- $custom := "request.kind.group.contains('.') && !request.kind.group.endsWith('.k8s.io')" }}
{{- $spec := "has(object.spec) && type(object.spec) == map" }}
{{- $managed := printf "%s && (has(object.spec.forProvider) || has(object.spec.providerConfigRef) && (has(object.spec.managementPolicies) || has(object.spec.deletionPolicy)))" $spec }}

{{- /* An annotation of the new object and of the old one, or ''. Each takes its name. */}}
{{- $new := "object.metadata.?annotations[?'%s'].orValue('')" }}
{{- $old := "oldObject.metadata.?annotations[?'%s'].orValue('')" }}
{{- $differs := "object.metadata.?annotations[?'%[1]s'] != oldObject.metadata.?annotations[?'%[1]s']" }}
{{- $externalName := "crossplane.io/external-name" }}
{{- $key := "crossplane.io/composition-resource-name" }}
{{- $held := "fn.crossplane.io/held" }}
{{- $own := "fn.crossplane.io/own-management-policies" }}
{{- $discard := "fn.crossplane.io/discard-external-name" }}
{{- $waiting := "fn.crossplane.io/waiting" }}
{{- $pending := "crossplane.io/external-create-pending" }}
{{- $observing := "['Observe'], ['Observe', 'LateInitialize'], ['LateInitialize', 'Observe']" }}

{{- define "enbr.registration" -}}
name: {{ include "enbr.webhookName" . }}
labels:
  {{- include "enbr.labels" . | nindent 2 }}
  app.kubernetes.io/component: webhook
{{- with include "enbr.webhookAnnotations" . }}
annotations:
  {{- . | nindent 2 }}
{{- end }}
{{- end }}

{{- /* What all webhooks share. Takes a list: the root, a name, operations and resources. */}}
{{- define "enbr.webhook" -}}
name: {{ index . 1 }}.enbr.fn.crossplane.io
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
timeoutSeconds: 10
clientConfig:
  {{- include "enbr.webhookClientConfig" (dict "root" (first .) "path" (print "/" (index . 1))) | nindent 2 }}
rules:
  - apiGroups: {{ (first .).Values.webhook.apiGroups | toJson }}
    apiVersions: ["*"]
    operations: {{ index . 2 | toJson }}
    resources: {{ index . 3 | toJson }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "enbr.registration" . | nindent 2 }}
webhooks:
  # Pauses a new object, until the webhook has checked it against the store.
  - {{ include "enbr.webhook" (list . "create" (list "CREATE") (list "*")) | nindent 4 | trim }}
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    matchConditions:
      - name: custom-resource
        expression: {{ $custom | quote }}
      # Nothing in a new nested XR tells it from a third party's resource that is composed, or that
      # has inherited the annotation. But of those kinds, the webhook may read only XRs.
      - name: managed-claim-or-composed
        expression: >-
          {{ $managed }}
          || {{ $spec }} && has(object.spec.compositeDeletePolicy)
          || {{ printf $new $key }} != ''
          && authorizer.serviceAccount('{{ .Release.Namespace }}', '{{ $name }}')
          .group(request.resource.group).resource(request.resource.resource).check('get').allowed()

  # Puts back an external name that an update drops, and a hold that it lifts, and lets go of an
  # ID that was only observed when the policies widen. It must not be invoked twice, or it would
  # take the [Observe] that it has put back for the requester's.
  - {{ include "enbr.webhook" (list . "guard" (list "UPDATE") (list "*")) | nindent 4 | trim }}
    failurePolicy: Fail
    reinvocationPolicy: Never
    matchConditions:
      - name: custom-resource
        expression: {{ $custom | quote }}
      # A held resource must not escape by first dropping the fields that mark it as managed.
      - name: managed
        expression: >-
          {{ replace "object." "oldObject." $managed }}
          || {{ printf $old $held }} != '' && {{ replace "object." "oldObject." $spec }}
      - name: not-the-sweep
        expression: request.userInfo.username != '{{ $self }}'
      # A provider that is saving an ID must get its conflict, since only then does it read again.
      - name: not-stale
        expression: >-
          object.metadata.?resourceVersion.orValue('') == ''
          || uint(object.metadata.resourceVersion) == uint(oldObject.metadata.resourceVersion)
      - name: drops-name-or-touches-hold
        expression: >-
          {{ printf $new $externalName }} == ''
          && {{ printf $old $externalName }} != ''
          && ({{ printf $new $discard }} != {{ printf $old $externalName }} || !({{ printf $differs $discard }}))
          || {{ printf $differs $externalName }}
          && {{ printf $new $externalName }} != ''
          && {{ printf $new $externalName }} == {{ printf $old "fn.crossplane.io/overridden-external-name" }}
          || {{ printf $old $externalName }} != ''
          && (oldObject.spec.?managementPolicies.orValue(['*']) in [{{ $observing }}]
          || {{ printf $old "fn.crossplane.io/observed-external-name" }} != '')
          && object.spec.?managementPolicies != oldObject.spec.?managementPolicies
          || {{ printf $old $held }} != ''
          && oldObject.spec.?managementPolicies.orValue(['*']) in [{{ $observing }}, []]
          && (
          object.spec.?managementPolicies != oldObject.spec.?managementPolicies
          || {{ printf $differs $held }}
          || {{ printf $differs $own }}
          || {{ printf $differs $key }}
          || {{ printf $differs "kubectl.kubernetes.io/last-applied-configuration" }}
          || !({{ printf $old $own }} in ['["Observe"]', '[]'])
          && object.metadata.?managedFields.orValue([]).exists(m,
          m.operation == 'Apply' && m.manager == request.options.?fieldManager.orValue('')
          && m.?fieldsV1[?'f:spec'][?'f:managementPolicies'].hasValue()
          && !m.?fieldsV1[?'f:metadata'][?'f:annotations'][?'f:{{ $held }}'].hasValue()))

  # Puts back a claim's reference to its XR, and an XR's to its resources.
  - {{ include "enbr.webhook" (list . "references" (list "UPDATE") (list "*")) | nindent 4 | trim }}
    failurePolicy: Fail
    reinvocationPolicy: Never
    matchConditions:
      - name: custom-resource
        expression: {{ $custom | quote }}
      - name: has-spec
        expression: {{ $spec }} && {{ replace "object." "oldObject." $spec }}
      - name: drops-references
        expression: >-
          has(oldObject.spec.compositeDeletePolicy)
          && has(oldObject.spec.resourceRef) && !has(object.spec.resourceRef)
          || has(oldObject.spec.compositionRef)
          && oldObject.spec.?resourceRefs.orValue([]) != [] && !has(object.spec.resourceRefs)
          || has(oldObject.spec.crossplane) && type(oldObject.spec.crossplane) == map
          && oldObject.spec.crossplane.?resourceRefs.orValue([]) != []
          && !object.spec.?crossplane.?resourceRefs.hasValue()

  # Keeps a new object paused, whatever is applied to it.
  - {{ include "enbr.webhook" (list . "waiting" (list "UPDATE") (list "*")) | nindent 4 | trim }}
    failurePolicy: Fail
    reinvocationPolicy: Never
    matchConditions:
      - name: custom-resource
        expression: {{ $custom | quote }}
      - name: not-the-sweep
        expression: request.userInfo.username != '{{ $self }}'
      - name: touches-wait
        expression: >-
          {{ printf $differs $waiting }} && {{ $managed }}
          || {{ printf $old $waiting }} != ''
          && ({{ printf $differs $waiting }}
          || {{ printf $differs "crossplane.io/paused" }}
          || {{ printf $differs $key }})
  # upjet reports a failed creation once, and not again after a conflict. The gate needs that report
  # to allow another attempt, so this lets it land.
  - {{ include "enbr.webhook" (list . "failure" (list "UPDATE") (list "*/status")) | nindent 4 | trim }}
    failurePolicy: Ignore
    reinvocationPolicy: Never
    matchConditions:
      - name: custom-resource
        expression: {{ $custom | quote }}
      - name: creation-begun
        expression: {{ printf "%s != ''" (printf $old $pending) | quote }}
      - name: stale
        expression: >-
          object.metadata.?resourceVersion.orValue('') != ''
          && uint(object.metadata.resourceVersion) != uint(oldObject.metadata.resourceVersion)
      - name: reports-failure
        expression: >-
          object.?status.?conditions.orValue([]).exists(c, c.type == 'LastAsyncOperation' && c.status == 'False')
          && !oldObject.?status.?conditions.orValue([]).exists(c, c.type == 'LastAsyncOperation' && c.status == 'False')
  # Leaves the policies with their field managers when the webhook itself holds or releases.
  - {{ include "enbr.webhook" (list . "ownership" (list "UPDATE") (list "*")) | nindent 4 | trim }}
    failurePolicy: Fail
    reinvocationPolicy: Never
    matchConditions:
      - name: custom-resource
        expression: {{ $custom | quote }}
      - name: the-sweep
        expression: request.userInfo.username == '{{ $self }}'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "enbr.registration" . | nindent 2 }}
webhooks:
  # A provider saves this stamp before every Create, and creates nothing if it is refused. The update
  # that saves the outcome may carry the stamp again, and must always pass.
  - {{ include "enbr.webhook" (list . "gate" (list "UPDATE") (list "*")) | nindent 4 | trim }}
    failurePolicy: Fail
    matchConditions:
      - name: custom-resource
        expression: {{ $custom | quote }}
      - name: managed
        expression: {{ $managed }}
      - name: begins-creation
        expression: >-
          {{ printf $new $pending }} != '' && {{ printf $differs $pending }}
          && !({{ printf $differs "crossplane.io/external-create-succeeded" }})
          && !({{ printf $differs "crossplane.io/external-create-failed" }})
  # Hints that an object is worth a look. It never refuses.
  - {{ include "enbr.webhook" (list . "backup" (list "CREATE" "UPDATE") (list "*" "*/status")) | nindent 4 | trim }}
    failurePolicy: Ignore
    matchConditions:
      - name: custom-resource
        expression: {{ $custom | quote }}
      - name: no-dry-run
        expression: "!has(request.dryRun) || !request.dryRun"
      - name: worth-a-look
        expression: >-
          request.operation == 'CREATE'
          ? {{ printf $new $waiting }} != ''
          || request.kind.kind in ['Object', 'Release'] && {{ $managed }}
          : {{ printf $new $waiting }} != '' && request.userInfo.username != '{{ $self }}'
          && object.metadata.?annotations != oldObject.metadata.?annotations
          || {{ printf $differs "fn.crossplane.io/observe-only" }}
          || {{ printf $differs "fn.crossplane.io/enable-external-store" }}
          || {{ printf $differs "fn.crossplane.io/cluster-id" }}
          || {{ $managed }} && (
          {{ printf $differs $externalName }}
          || {{ printf $differs "crossplane.io/external-create-succeeded" }}
          || {{ printf $differs $discard }}
          || {{ printf $differs "fn.crossplane.io/poked" }}
          || {{ printf $differs "fn.crossplane.io/accept" }}
          || object.spec.?managementPolicies != oldObject.spec.?managementPolicies
          || object.spec.?deletionPolicy != oldObject.spec.?deletionPolicy
          || request.kind.kind in ['Object', 'Release']
          && object.spec.?providerConfigRef != oldObject.spec.?providerConfigRef
          || {{ printf $differs "fn.crossplane.io/acts-on-this-cluster" }}
          || {{ printf $old $waiting }} != '' && {{ printf $new $waiting }} == ''
          && {{ printf $new $externalName }} != ''
          || object.?status.?conditions.orValue([]).filter(c, c.type == 'Ready').map(c, c.status)
          != oldObject.?status.?conditions.orValue([]).filter(c, c.type == 'Ready').map(c, c.status)
          || has(object.metadata.deletionTimestamp)
          && object.metadata.?finalizers != oldObject.metadata.?finalizers
          || {{ printf $new "fn.crossplane.io/preserve-annotations" }} != ''
          && object.metadata.?annotations != oldObject.metadata.?annotations
          || {{ printf $new "fn.crossplane.io/external-name-from" }} != ''
          && (object.?status != oldObject.?status
          || {{ printf $differs "fn.crossplane.io/external-name-from" }}))
