groups:
  - name: podberth-resilience
    rules:
      - alert: ClusterWouldNotSurvive
        expr: sum by (kind) (podberth_resilience_scenarios{verdict=~"down|blocked|degraded|notJudged"}) > 0
        for: 3h
      - alert: ResilienceIsNotChecked
        expr: absent(time() - podberth_resilience_timestamp_seconds < 3 * 3600)
