apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "enbr.metadata" (list . "enbr-settings") | nindent 2 }}
data:
  cluster-id: {{ .Values.clusterId | quote }}
  store: {{ .Values.store | quote }}
  webhook: "true"
  {{- if .Values.sealing.enabled }}
  {{- if not (or .Values.sealing.secretName .Values.sealing.kmsKeyId) }}
  {{- fail "Set sealing.secretName or sealing.kmsKeyId, so that credentials come back in a rebuild. `enbr init --sealing-key FILE` makes a key. To do without, set sealing.enabled to false." }}
  {{- end }}
  sealing: "true"
  {{- with .Values.sealing.kmsKeyId }}
  kms-key-id: {{ . | quote }}
  {{- end }}
  {{- end }}
  {{- /* The injected step has no input. */}}
  {{- if .Values.function.enabled }}
  enable-external-store: "true"
  {{- end }}
  {{- /* What is off is left out, so that no sync undoes a restore-only that was set by hand. */}}
  {{- range $name, $value := .Values.settings }}
  {{- if $value }}
  {{ kebabcase $name }}: {{ $value | quote }}
  {{- end }}
  {{- end }}
  {{- /* The webhook's settings are always locked, and the function must agree with it. */}}
  lock-settings: "true"
