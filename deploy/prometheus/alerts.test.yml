# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [recording.yml, alerts.yml]
evaluation_interval: 15s
group_eval_order: [sayso-traffic, sayso-shared, sayso-accuracy, sayso-fraud, sayso-service]

tests:
  - name: two workers' rates are not added, and only a same-phrase bound over the target fires
    interval: 1m
    input_series:
      - {series: 'sayso_far_lower_bound{engine="default", method="same_phrase", instance="a"}', values: 0.0008 0.02}
      - {series: 'sayso_far_lower_bound{engine="default", method="same_phrase", instance="b"}', values: 0.0008 0.02}
      - {series: 'sayso_far_lower_bound{engine="default", method="feedback", instance="a"}', values: 0.5 0.5}
      - {series: 'sayso_far_target{engine="default", instance="a"}', values: 0.001 0.001}
      - {series: 'sayso_far_target{engine="default", instance="b"}', values: 0.001 0.001}
      - {series: 'sayso_guard_tightening{engine="default", instance="a"}', values: 0 1.5}
      - {series: 'sayso_guard_tightening{engine="default", instance="b"}', values: 0 1.5}
    alert_rule_test:
      - {eval_time: 30s, alertname: SaysoFarAboveTarget}
      - eval_time: 1m
        alertname: SaysoFarAboveTarget
        exp_alerts:
          - exp_labels: {severity: critical, engine: default}
            exp_annotations: {summary: default accepts at least 2% of impostors}
      - {eval_time: 30s, alertname: SaysoGuardTightened}
      - eval_time: 1m
        alertname: SaysoGuardTightened
        exp_alerts:
          - exp_labels: {severity: warning, engine: default}
            exp_annotations: {summary: The guard has raised the threshold of default by 1.5}

  - name: the measuring stops
    interval: 1m
    input_series:
      - {series: 'sayso_decisions_total{outcome="accept", reason="none"}', values: 0+10x120}
      - {series: 'sayso_impostor_trials_total{method="same_phrase"}', values: 0+5x30 150x90}
      - {series: 'sayso_impostor_trials_total{method="voice_only"}', values: 0+5x120}
      - {series: 'sayso_reading_timestamp_seconds{engine="default"}', values: 0+60x30 1800x90}
      - {series: 'sayso_suspected_twin_pairs{engine="default"}', values: 0x30 2x90}
    alert_rule_test:
      - {eval_time: 80m, alertname: SaysoFarUnmeasured}
      - eval_time: 110m
        alertname: SaysoFarUnmeasured
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Calls are accepted, but an hour has passed with no same-phrase trial"}
      - {eval_time: 30m, alertname: SaysoReadingsStale}
      - eval_time: 35m
        alertname: SaysoReadingsStale
        exp_alerts:
          - exp_labels: {severity: warning, engine: default}
            exp_annotations: {summary: The error rates and the guard of default are not being brought up to date}
      - {eval_time: 30m, alertname: SaysoSuspectedTwins}
      - eval_time: 50m
        alertname: SaysoSuspectedTwins
        exp_alerts:
          - exp_labels: {severity: info, engine: default}
            exp_annotations: {summary: "Pairs of enrolments that may be one person: 2"}

  - name: a few rejects at night are no attack, and many are
    interval: 1m
    input_series:
      - {series: 'sayso_decisions_total{outcome="accept", reason="none"}', values: 0+1x40}
      - {series: 'sayso_decisions_total{outcome="reject", reason="voice_mismatch"}', values: 0+1x20 40+20x19}
      - {series: 'sayso_decisions_total{outcome="reject", reason="watchlist"}', values: 0x20 1x19}
    alert_rule_test:
      - {eval_time: 20m, alertname: SaysoManyRejects}
      - eval_time: 30m
        alertname: SaysoManyRejects
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Over a quarter of verifications are rejected}
      - {eval_time: 20m, alertname: SaysoWatchlistMatch}
      - eval_time: 22m
        alertname: SaysoWatchlistMatch
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A voice on the watchlist has called}

  - name: a role vanishes and another leaves its group, while a spare worker is no fault
    interval: 1m
    input_series:
      - {series: 'sayso_assigned_partitions{role="gateway"}', values: 0x10}
      - {series: 'sayso_assigned_partitions{role="vad"}', values: 12x4 stale}
      - {series: 'sayso_assigned_partitions{role="features"}', values: 12x4 0x5}
      - {series: 'sayso_assigned_partitions{role="scoring", instance="a"}', values: 12x10}
      - {series: 'sayso_assigned_partitions{role="scoring", instance="b"}', values: 0x10}
      - {series: 'sayso_assigned_partitions{role="decision"}', values: 12x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: SaysoRoleDown}
      - eval_time: 7m
        alertname: SaysoRoleDown
        exp_alerts:
          - exp_labels: {severity: critical, role: vad}
            exp_annotations: {summary: No vad process is at work}
          - exp_labels: {severity: critical, role: features}
            exp_annotations: {summary: No features process is at work}

  - name: five calm minutes, and then overload
    interval: 15s
    input_series:
      - {series: 'sayso_decisions_total{outcome="accept", reason="none"}', values: 0+60x60}
      - {series: 'sayso_decisions_total{outcome="unavailable", reason="not_enrolled"}', values: 0+30x60}
      - {series: 'sayso_decisions_total{outcome="unavailable", reason="timeout"}', values: 0x20 10+10x39}
      - {series: 'sayso_http_requests_total{route="/v1/stream", status="101"}', values: 0+80x60}
      - {series: 'sayso_http_requests_total{route="/v1/stream", status="503"}', values: 0x20 20+20x39}
      - {series: 'sayso_http_requests_total{route="/readyz", status="503"}', values: 0+20x60}
      - {series: 'sayso_decision_latency_seconds_bucket{le="0.1"}', values: 0+100x20 2090+90x39}
      - {series: 'sayso_decision_latency_seconds_bucket{le="0.25"}', values: 0+100x60}
      - {series: 'sayso_decision_latency_seconds_bucket{le="+Inf"}', values: 0+100x60}
      - {series: 'sayso_impostor_trials_total{method="same_phrase"}', values: 0+20x60}
      - {series: sayso_live_calls, values: 400x60}
      - {series: 'sayso_consumer_lag_messages{stage="vad", instance="a"}', values: 6000x60}
      - {series: 'sayso_consumer_lag_messages{stage="scoring", instance="a"}', values: 700x20 3000x39}
      - {series: 'sayso_consumer_lag_messages{stage="scoring", instance="b"}', values: 700x20 3000x39}
      - {series: 'sayso_refusals_total{limit="behind"}', values: 0x20 20+20x39}
      - {series: 'sayso_dead_letters_total{stage="vad"}', values: 0x40 1x19}
      - {series: 'sayso_webhook_deliveries_total{result="failed"}', values: 0+1x60}
      - {series: 'sayso_webhook_deliveries_total{result="abandoned"}', values: 0x40 1x19}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertname!="SaysoRoleDown"}', exp_samples: []}
    alert_rule_test:
      - eval_time: 14m
        alertname: SaysoDecisionsFailing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 10% of verifications end in a time-out or an error}
      - eval_time: 14m
        alertname: SaysoGatewayFailing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 20% of requests fail}
      - eval_time: 14m
        alertname: SaysoSlowDecisions
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: One decision in a hundred takes over 150 ms}
      - eval_time: 14m
        alertname: SaysoStageBehind
        exp_alerts:
          - exp_labels: {severity: warning, stage: scoring}
            exp_annotations: {summary: 3000 messages wait for the scoring workers}
      - eval_time: 14m
        alertname: SaysoRefusingCalls
        exp_alerts:
          - exp_labels: {severity: warning, limit: behind}
            exp_annotations: {summary: The gateway turns requests away at its `behind` limit}
      - eval_time: 14m
        alertname: SaysoDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, stage: vad}
            exp_annotations: {summary: The vad workers got messages that they cannot read}
      - eval_time: 14m
        alertname: SaysoWebhookAbandoned
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Decisions never reached the webhook}
