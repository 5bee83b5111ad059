{{- if .Values.monitoring.enabled }}
{{- $labels := merge (include "enbr.labels" . | fromYaml) .Values.monitoring.labels }}
{{- $metadata := dict "namespace" .Release.Namespace "labels" $labels }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "enbr.webhookName" . }}
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "enbr.webhookSelector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: 30s
      relabelings:
        - {action: replace, targetLabel: job, replacement: enbr-webhook}
{{- if .Values.function.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: enbr-function
  {{- toYaml $metadata | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: enbr-function
  podMetricsEndpoints:
    - port: metrics
      interval: 30s
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: enbr
  {{- toYaml $metadata | nindent 2 }}
spec:
  groups:
    - name: enbr
      rules:
        {{- if .Values.function.enabled }}
        - alert: EnbrDown
          expr: absent(up{job="enbr-function"} == 1)
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No enbr pod is up, so no XR whose pipeline has the step can reconcile.
        {{- end }}
        {{- .Files.Get "files/alerts.yaml" | nindent 8 }}
    - name: enbr-webhook
      rules:
        - alert: EnbrWebhookDown
          expr: absent(up{job="enbr-webhook"} == 1)
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No enbr webhook pod is up, so no managed resource, claim or cloud resource can be created.
        - alert: EnbrWebhookRefusing
          expr: sum(rate(enbr_reviews_total{outcome="refused"}[5m])) > 0
          for: 15m
          labels:
            severity: critical
          annotations:
            summary: The enbr webhook keeps refusing resources. Its log says which, and why.
        - alert: EnbrSealingKeyWrong
          expr: min(enbr_sealing_key_works) == 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: The sealing key is missing or wrong, so credentials would not come back. Run `enbr status`.
        - alert: EnbrHoldOutlived
          expr: max(enbr_unprotected_resources{reason="HoldOutlived"}) > 0
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ "{{ $value }}" }} resources are still held for a reason that is gone, so changes to
              them do not reach the cloud. `enbr status` lists them.
        # The sweep is what holds and releases existing resources when the role changes.
        - alert: EnbrSweepFailing
          expr: time() - max(enbr_last_sweep_timestamp_seconds) > 1800
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: The enbr webhook cannot get through all managed resources. Its log says why.
{{- end }}
