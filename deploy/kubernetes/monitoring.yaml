# For the Prometheus Operator. It gives the `job` and `role` labels that the rules and the dashboard use.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: sayso}
spec:
  selector: {matchLabels: {app: sayso}}
  jobLabel: app
  podTargetLabels: [role]
  podMetricsEndpoints: [{port: http, interval: 15s}]
