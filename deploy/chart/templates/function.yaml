{{- if .Values.function.enabled }}
{{- include "enbr.grantKubeSystem" (list . "enbr-function") }}
---
apiVersion: pkg.crossplane.io/v1beta1
kind: DeploymentRuntimeConfig
metadata:
  name: enbr
  labels:
    {{- include "enbr.labels" . | nindent 4 }}
spec:
  serviceAccountTemplate:
    metadata:
      name: enbr-function
      {{- with include "enbr.identityAnnotations" . }}
      annotations:
        {{- . | trim | nindent 8 }}
      {{- end }}
  deploymentTemplate:
    spec:
      replicas: {{ .Values.function.replicas }}
      selector: {}
      template:
        metadata:
          labels:
            app.kubernetes.io/name: enbr-function
            {{- include "enbr.identityLabels" . | nindent 12 }}
        spec:
          securityContext:
            {{- include "enbr.podSecurity" . | nindent 12 }}
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: kubernetes.io/hostname
              whenUnsatisfiable: ScheduleAnyway
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: enbr-function
          containers:
            - name: package-runtime
              args:
                - --config-dir=/etc/enbr
                {{- if include "enbr.sealingSecret" . }}
                - --sealing-keys-dir=/etc/enbr-sealing
                {{- end }}
              {{- include "enbr.environment" (list . (dict "ENBR_STORE" .Values.store)) | trim | nindent 14 }}
              readinessProbe:
                tcpSocket: {port: 9443}
                periodSeconds: 5
              resources:
                {{- toYaml .Values.function.resources | nindent 16 }}
              securityContext:
                {{- include "enbr.containerSecurity" . | nindent 16 }}
              volumeMounts:
                - {name: settings, mountPath: /etc/enbr, readOnly: true}
                {{- if include "enbr.sealingSecret" . }}
                - {name: sealing-keys, mountPath: /etc/enbr-sealing, readOnly: true}
                {{- end }}
          volumes:
            - name: settings
              configMap: {name: enbr-settings}
            {{- if include "enbr.sealingSecret" . }}
            - {{ include "enbr.sealingVolume" . }}
            {{- end }}
---
apiVersion: pkg.crossplane.io/v1
kind: Function
metadata:
  name: enbr
  labels:
    {{- include "enbr.labels" . | nindent 4 }}
spec:
  package: {{ include "enbr.image" . | quote }}
  packagePullPolicy: {{ .Values.image.pullPolicy }}
  {{- with include "enbr.pullSecrets" . }}
  packagePullSecrets:
    {{- . | trim | nindent 4 }}
  {{- end }}
  runtimeConfigRef: {name: enbr}
{{- end }}
