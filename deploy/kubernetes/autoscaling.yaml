# KEDA aims at one worker for each `lagThreshold` of lag. Offsets are committed once a second, so a worker that keeps
# up still shows up to a second of its traffic as lag, and the VAD about ten messages more for each live call.
apiVersion: v1
kind: List
items:
  - apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    metadata: {name: vad}
    spec: &scaled
      scaleTargetRef: {name: vad}
      minReplicaCount: 2
      maxReplicaCount: 12  # SAYSO_PARTITIONS
      advanced:
        horizontalPodAutoscalerConfig:
          behavior:  # each change is a rebalance, whose pause is itself lag
            scaleUp: {stabilizationWindowSeconds: 30, policies: [{type: Pods, value: 2, periodSeconds: 60}]}
            scaleDown: {stabilizationWindowSeconds: 600, policies: [{type: Pods, value: 1, periodSeconds: 120}]}
      triggers:
        - type: kafka
          metadata: &kafka
            bootstrapServersFromEnv: SAYSO_KAFKA
            offsetResetPolicy: earliest
            consumerGroup: sayso.vad
            topic: sayso.audio
            lagThreshold: "2000"  # about 200 live calls

  - apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    metadata: {name: features}
    spec:
      <<: *scaled
      scaleTargetRef: {name: features}
      triggers:
        - type: kafka
          metadata: {<<: *kafka, consumerGroup: sayso.features, topic: sayso.utterances, lagThreshold: "25"}

  - apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    metadata: {name: scoring}
    spec:
      <<: *scaled
      scaleTargetRef: {name: scoring}
      triggers:
        - type: kafka
          metadata: {<<: *kafka, consumerGroup: sayso.scoring, topic: sayso.features, lagThreshold: "50"}

  - apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    metadata: {name: decision}
    spec:
      <<: *scaled
      scaleTargetRef: {name: decision}
      triggers:
        - type: kafka
          metadata: {<<: *kafka, consumerGroup: sayso.decision, topic: sayso.scores, lagThreshold: "50"}
