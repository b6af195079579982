# One list, so that the five deployments can share their parts by anchors.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: vad}
    spec:  # KEDA sets each worker's replicas
      selector: {matchLabels: &vad {app: sayso, role: vad}}
      template:
        metadata: {labels: *vad}
        spec: &pod
          automountServiceAccountToken: false
          enableServiceLinks: false  # a service called sayso would set SAYSO_PORT
          terminationGracePeriodSeconds: 40
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - {name: tmp, emptyDir: {}}
            - {name: home, emptyDir: {}}
            - {name: calibrations, configMap: {name: calibrations, optional: true}}
          containers:
            - &container
              name: sayso
              image: sayso
              args: [worker, vad, --metrics-port, "9471"]
              envFrom:
                - configMapRef: {name: settings}
                - secretRef: {name: key}
              ports: [{name: http, containerPort: 9471}]
              startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
              readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 3}
              # A worker can be alive and never consume. Two minutes outlast any rebalance.
              livenessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 12}
              resources:  # no limit on CPU, since throttling shows as latency
                requests: {cpu: 500m, memory: 512Mi}
                limits: {memory: 1536Mi}
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                - {name: home, mountPath: /var/lib/sayso}
                - {name: calibrations, mountPath: /var/lib/sayso/calibrations, readOnly: true}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: features}
    spec:
      selector: {matchLabels: &features {app: sayso, role: features}}
      template:
        metadata: {labels: *features}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [worker, features, --metrics-port, "9471"]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: scoring}
    spec:
      selector: {matchLabels: &scoring {app: sayso, role: scoring}}
      template:
        metadata: {labels: *scoring}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [worker, scoring, --metrics-port, "9471"]
              envFrom: &storage
                - configMapRef: {name: settings}
                - secretRef: {name: key}
                - secretRef: {name: storage}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: decision}
    spec:
      selector: {matchLabels: &decision {app: sayso, role: decision}}
      template:
        metadata: {labels: *decision}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [worker, decision, --metrics-port, "9471"]
              envFrom: *storage

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: gateway}
    spec:
      replicas: 2
      strategy: {rollingUpdate: {maxUnavailable: 0}}
      selector: {matchLabels: &gateway {app: sayso, role: gateway}}
      template:
        metadata: {labels: *gateway}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [gateway]
              envFrom: *storage
              ports: [{name: http, containerPort: 8470}]
              # Not /readyz: a restart would not bring the database back, and would cut every call.
              livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
              # New calls go elsewhere before it shuts its door and lets the rest finish, for up to 25 s.
              lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}

  - apiVersion: v1
    kind: Service
    metadata: {name: gateway}
    spec:
      selector: *gateway
      ports: [{name: http, port: 8470, targetPort: http}]

  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: gateway}
    spec:
      maxUnavailable: 1
      selector: {matchLabels: *gateway}
