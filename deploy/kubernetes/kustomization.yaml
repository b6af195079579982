# kubectl apply -k deploy/kubernetes        docs/deployment.md says what must be there first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sayso
resources: [workloads.yaml, autoscaling.yaml, monitoring.yaml]

images:
  - {name: sayso, newName: sayso, newTag: 0.2.0}  # where you pushed it

# A change here restarts the pods.
configMapGenerator:
  - name: settings
    literals:
      - SAYSO_KAFKA=kafka.kafka.svc:9092  # KEDA reads this too, from another namespace
      - SAYSO_PARTITIONS=12
      - SAYSO_HOST=0.0.0.0
      - SAYSO_METRICS_HOST=0.0.0.0
