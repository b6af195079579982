# docs/monitoring.md says what to do about each.
groups:
  - name: sayso-accuracy
    rules:
      # The bound already allows for chance, so there is nothing to wait for.
      - alert: SaysoFarAboveTarget
        expr: >
          engine_method:sayso_far_lower_bound:max{method="same_phrase"} > on (engine) engine:sayso_far_target:max
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.engine }} accepts at least {{ $value | humanizePercentage }} of impostors"

      - alert: SaysoGuardTightened
        expr: max by (engine) (sayso_guard_tightening) > 0
        labels: {severity: warning}
        annotations:
          summary: "The guard has raised the threshold of {{ $labels.engine }} by {{ $value }}"

      - alert: SaysoFarUnmeasured
        expr: >
          sum(increase(sayso_decisions_total{outcome="accept"}[1h])) > 100
          unless sum(increase(sayso_impostor_trials_total{method="same_phrase"}[1h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Calls are accepted, but an hour has passed with no same-phrase trial

      - alert: SaysoReadingsStale
        expr: time() - min by (engine) (sayso_reading_timestamp_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The error rates and the guard of {{ $labels.engine }} are not being brought up to date"

      - alert: SaysoSuspectedTwins
        expr: max by (engine) (sayso_suspected_twin_pairs) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Pairs of enrolments that may be one person: {{ $value }}"

  - name: sayso-fraud
    rules:
      - alert: SaysoWatchlistMatch
        expr: >
          sum(increase(sayso_decisions_total{reason="watchlist"}[10m])) > 0
          or sum(increase(sayso_enrolments_total{result="watchlist"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A voice on the watchlist has called

      - alert: SaysoManyRejects
        expr: >
          sum(increase(sayso_decisions_total{outcome="reject"}[10m])) > 20
          > 0.25 * sum(increase(sayso_decisions_total[10m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of verifications are rejected

  - name: sayso-service
    rules:
      # A stopped container leaves the list of targets, so `up == 0` would miss it.
      - alert: SaysoRoleDown
        expr: >
          absent(sayso_assigned_partitions{role="gateway"})
          or absent(sayso_assigned_partitions{role="vad"})
          or absent(sayso_assigned_partitions{role="features"})
          or absent(sayso_assigned_partitions{role="scoring"})
          or absent(sayso_assigned_partitions{role="decision"})
          or sum by (role) (sayso_assigned_partitions{role!="gateway"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.role }} process is at work"

      - alert: SaysoDecisionsFailing
        expr: >
          sum(outcome_reason:sayso_decisions:rate1m{reason=~"timeout|error|engine_mismatch"})
          / sum(outcome_reason:sayso_decisions:rate1m) > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of verifications end in a time-out or an error"

      - alert: SaysoGatewayFailing
        expr: >
          sum(rate(sayso_http_requests_total{route=~"/v1/.*", status=~"5.."}[1m]))
          / sum(rate(sayso_http_requests_total{route=~"/v1/.*"}[1m])) > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail"

      - alert: SaysoSlowDecisions
        expr: histogram_quantile(0.99, le:sayso_decision_latency_seconds_bucket:rate1m) > 0.15
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: One decision in a hundred takes over 150 ms

      # The VAD holds about ten messages for each live call, on purpose.
      - alert: SaysoStageBehind
        expr: >
          stage:sayso_consumer_lag_messages:max{stage!="vad"} > 500 + 2 * scalar(sum(sayso_live_calls))
          or stage:sayso_consumer_lag_messages:max{stage="vad"} > 500 + 50 * scalar(sum(sayso_live_calls))
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages wait for the {{ $labels.stage }} workers"

      - alert: SaysoRefusingCalls
        expr: sum by (limit) (rate(sayso_refusals_total[1m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The gateway turns requests away at its `{{ $labels.limit }}` limit"

      - alert: SaysoDeadLetters
        expr: sum by (stage) (increase(sayso_dead_letters_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.stage }} workers got messages that they cannot read"

      - alert: SaysoWebhookAbandoned
        expr: sum(increase(sayso_webhook_deliveries_total{result="abandoned"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Decisions never reached the webhook
