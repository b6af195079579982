# deploy/new-secrets && docker compose up --build --wait --scale scoring=2        See docs/deployment.md.

x-settings: &settings
  SAYSO_KAFKA: kafka:9092
  SAYSO_KEY: ${SAYSO_KEY:?run deploy/new-secrets}
  SAYSO_METRICS_HOST: 0.0.0.0
  # These come from .env, if they are there.
  SAYSO_EXPIRE_DAYS:
  SAYSO_GUARD:
  SAYSO_GUARD_LIMIT:
  SAYSO_LEARN:
  SAYSO_LOG_LEVEL:
  SAYSO_MIN_SPEECH_S:
  SAYSO_NAMESPACE:
  SAYSO_PARTITIONS:
  SAYSO_POLICY:
  SAYSO_REPLAY_CHECK:
  SAYSO_SHADOW_SHARE:
  SAYSO_TIMEOUT_S:
  SAYSO_VAD:
  SAYSO_WEBHOOK_URL:

x-storage: &storage
  <<: *settings
  SAYSO_DATABASE: postgresql://sayso:${POSTGRES_PASSWORD:?run deploy/new-secrets}@postgres:5432/sayso
  SAYSO_REDIS: redis://:${REDIS_PASSWORD:?run deploy/new-secrets}@redis:6379/0

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: json-file, options: {max-size: 20m, max-file: "5"}}

x-check: &check {interval: 10s, timeout: 10s, retries: 3, start_period: 120s}

x-sayso: &sayso
  <<: *service
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  volumes: ["home:/var/lib/sayso"]
  environment: *settings
  depends_on:
    kafka: {condition: service_healthy}
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    <<: *check
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9471/readyz')"]

services:
  gateway:
    <<: *sayso
    command: [gateway]
    environment:
      <<: *storage
      SAYSO_HOST: 0.0.0.0
      SAYSO_API_KEY: ${SAYSO_API_KEY:?run deploy/new-secrets}
      SAYSO_MAX_CALLS:
      SAYSO_PUBLIC_URL:
      SAYSO_TWILIO_AUTH_TOKEN:
    ports: ["127.0.0.1:8470:8470"]
    stop_grace_period: 40s  # it lets calls finish for up to 25 s
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8470/readyz')"]

  vad:
    <<: *sayso
    command: [worker, vad, --metrics-port, "9471"]

  features:
    <<: *sayso
    command: [worker, features, --metrics-port, "9471"]

  scoring:
    <<: *sayso
    command: [worker, scoring, --metrics-port, "9471"]
    environment: *storage

  decision:
    <<: *sayso
    command: [worker, decision, --metrics-port, "9471"]
    environment:
      <<: *storage
      SAYSO_WEBHOOK_SECRET:

  kafka:
    <<: *service
    image: apache/kafka:4.4.0
    environment:
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_NODE_ID: "1"
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_CHECK_INTERVAL_MS: "60000"  # audio is to be gone within minutes
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: "1"
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *check
      interval: 30s  # each check starts a JVM
      timeout: 20s
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]

  redis:
    <<: *service
    image: redis:8.2.2-alpine
    command: [redis-server, --requirepass, "${REDIS_PASSWORD}", --save, "", --maxmemory, 512mb, --maxmemory-policy, allkeys-lru]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      <<: *check
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  postgres:
    <<: *service
    image: postgres:17.6-alpine
    command: [postgres, -c, max_connections=400]  # up to 15 for each gateway, scoring and decision process
    environment:
      POSTGRES_USER: sayso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *check
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, sayso]  # over TCP, which stays shut while it first sets itself up

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.2.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/new-secrets}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/sayso.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./deploy/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]

volumes:
  home:
  kafka:
  postgres:
  prometheus:
  grafana:
