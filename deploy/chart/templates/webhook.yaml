{{- $name := include "enbr.webhookName" . }}
{{- $webhook := .Values.webhook }}
{{- $selfSigned := eq $webhook.certificate.source "self-signed" }}
{{- include "enbr.serviceAccount" (list . $name) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "enbr.metadata" (list . $name) | nindent 2 }}
    app.kubernetes.io/component: webhook
spec:
  replicas: {{ $webhook.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "enbr.webhookSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "enbr.labels" . | nindent 8 }}
        app.kubernetes.io/component: webhook
        {{- include "enbr.identityLabels" . | nindent 8 }}
      annotations:
        # A pod gets its cloud identity and reads the client CA only when it starts.
        checksum/startup: {{ list .Values.workloadIdentity $webhook.clientCA | toJson | sha256sum | quote }}
        {{- with $webhook.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- with include "enbr.pullSecrets" . }}
      imagePullSecrets:
        {{- . | trim | nindent 8 }}
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $webhook $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        {{- include "enbr.podSecurity" . | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "enbr.webhookSelector" . | nindent 14 }}
      containers:
        - name: webhook
          image: {{ include "enbr.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [enbr, webhook]
          args:
            - --address=:9443
            - --namespace={{ .Release.Namespace }}
            {{- if not $selfSigned }}
            - --tls-certs-dir=/etc/enbr-tls
            {{- end }}
            - {{ print "--store=" .Values.store | quote }}
            - --config-dir=/etc/enbr
            {{- if include "enbr.sealingSecret" . }}
            - --sealing-keys-dir=/etc/enbr-sealing
            {{- end }}
            - --metrics-address=:8080
            {{- range prepend $webhook.crossplaneNamespaces .Release.Namespace | uniq }}
            - --crossplane-namespace={{ . }}
            {{- end }}
            {{- if $webhook.clientCA }}
            - --client-ca-file=/etc/enbr-client-ca/ca.crt
            {{- end }}
          {{- include "enbr.environment" (list . dict) | trim | nindent 10 }}
          ports:
            - {name: https, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # The API server goes on calling a pod until it hears that the pod is leaving.
            preStop:
              sleep: {seconds: 5}
          resources:
            {{- toYaml $webhook.resources | nindent 12 }}
          securityContext:
            {{- include "enbr.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/enbr, readOnly: true}
            {{- if include "enbr.sealingSecret" . }}
            - {name: sealing-keys, mountPath: /etc/enbr-sealing, readOnly: true}
            {{- end }}
            {{- if $selfSigned }}
            - {name: tmp, mountPath: /tmp}
            {{- else }}
            - {name: tls, mountPath: /etc/enbr-tls, readOnly: true}
            {{- end }}
            {{- if $webhook.clientCA }}
            - {name: client-ca, mountPath: /etc/enbr-client-ca, readOnly: true}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: enbr-settings}
        {{- if include "enbr.sealingSecret" . }}
        - {{ include "enbr.sealingVolume" . }}
        {{- end }}
        {{- if $selfSigned }}
        # Python loads a key only from a file. This keeps that file off the node's disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
        {{- else }}
        - name: tls
          secret: {secretName: {{ include "enbr.webhookSecretName" . | quote }}}
        {{- end }}
        {{- if $webhook.clientCA }}
        - name: client-ca
          configMap: {name: {{ $name }}-client-ca}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "enbr.metadata" (list . $name) | nindent 2 }}
spec:
  selector:
    {{- include "enbr.webhookSelector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "enbr.metadata" (list . $name) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "enbr.webhookSelector" . | nindent 6 }}
