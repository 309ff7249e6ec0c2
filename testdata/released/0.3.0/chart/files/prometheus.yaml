apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: podberth, namespace: podberth}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: podberth}
  endpoints:
    - port: https
      scheme: https
      path: /metrics
      # The operator has a label `endpoint` too, and would rename ours.
      honorLabels: true
      tlsConfig:
        serverName: podberth.podberth.svc
        ca:
          secret: {name: podberth-certs, key: ca.crt}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: podberth, namespace: podberth}
spec:
  groups:
    - name: podberth
      rules:
        - alert: PodberthDown
          expr: absent(podberth_ready == 1)
          for: 2m
          labels: {severity: critical}
          annotations: {summary: "No replica is ready, so pods are refused or admitted unplaced."}
        - alert: PodberthCannotDecide
          expr: sum(increase(podberth_reviews_total{outcome=~"unavailable|panicked"}[5m])) > 0
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "Reviews are left to the failure policy. The log has the cause."}
        - alert: PodberthShedsLoad
          expr: sum by (reason) (increase(podberth_shed_total[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations: {summary: "Requests or connections are turned away."}
        - alert: PodberthCacheStale
          expr: podberth_namespace_cache_age_seconds > 120
          for: 2m
          labels: {severity: warning}
          annotations: {summary: "Pods are placed by old namespace labels."}
        - alert: PodberthReloadFailed
          expr: podberth_reload_ok == 0
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "The last good policy or certificate stands in for a bad one. A restart would fail."}
        - alert: PodberthCertificateExpires
          expr: podberth_certificate_expiry_timestamp_seconds - time() < 14 * 86400
          for: 1h
          labels: {severity: warning}
          annotations: {summary: "A certificate expires within 14 days."}
        - alert: PodberthRegistrationGap
          expr: podberth_registration_gaps > 0
          for: 10m
          labels: {severity: warning}
          annotations: {summary: "The registrations fall short of what the policy needs. The log says how."}
        - alert: PodberthSplitStalls
          expr: podberth_split_oldest_gate_seconds > 60
          for: 1m
          labels: {severity: critical}
          annotations: {summary: "Pods wait at the split's gate. Their Events say why, and podberth ungate lets them go."}
        - alert: PodberthSplitDegraded
          expr: podberth_split_ready == 0
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "A split's pods all go to its first pool. The log has the cause."}
        - alert: PodberthPoolUnschedulable
          expr: max by (rule, pool) (podberth_split_unschedulable_pods) > 0
          for: 2m
          labels: {severity: warning}
          annotations: {summary: "A split's pods get no node in their pool. podberth pending says why."}
        - alert: PodberthPodsFellBack
          expr: sum by (rule, pool) (increase(podberth_split_fallbacks_total[30m])) > 0
          labels: {severity: info}
          annotations: {summary: "A pool was full, and its pods went to another. podberth rebalance brings them back."}
