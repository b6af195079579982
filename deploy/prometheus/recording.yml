groups:
  - name: sayso-traffic
    rules:
      - record: outcome_reason:sayso_decisions:rate1m
        expr: sum by (outcome, reason) (rate(sayso_decisions_total[1m]))
      - record: le:sayso_decision_latency_seconds_bucket:rate1m
        expr: sum by (le) (rate(sayso_decision_latency_seconds_bucket[1m]))
      - record: stage:sayso_stage_latency_seconds:p99_1m
        expr: histogram_quantile(0.99, sum by (stage, le) (rate(sayso_stage_latency_seconds_bucket[1m])))
      - record: stage:sayso_queue_wait_seconds:p99_1m
        expr: histogram_quantile(0.99, sum by (stage, le) (rate(sayso_queue_wait_seconds_bucket[1m])))

  # Every gateway reports the same lag, and every decision worker the same rates, so these are never summed.
  - name: sayso-shared
    rules:
      - record: stage:sayso_consumer_lag_messages:max
        expr: max by (stage) (sayso_consumer_lag_messages)
      - record: engine_method:sayso_far:max
        expr: max by (engine, method) (sayso_far)
      - record: engine_method:sayso_far_lower_bound:max
        expr: max by (engine, method) (sayso_far_lower_bound)
      - record: engine_method:sayso_far_upper_bound:max
        expr: max by (engine, method) (sayso_far_upper_bound)
      - record: engine:sayso_far_target:max
        expr: max by (engine) (sayso_far_target)
