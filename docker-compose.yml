# Apache Kafka on localhost:9092, workers, the console and a demo feed. See docs/deployment.md.
name: stream-svdd

x-stream-svdd: &stream-svdd
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args:
      EXTRAS: ${EXTRAS:-}
      TORCH_INDEX: ${TORCH_INDEX:-}
  environment:
    STREAM_SVDD_BROKERS: kafka:19092
    STREAM_SVDD_MODEL: ${MODEL:-elt}
  depends_on:
    kafka:
      condition: service_healthy
  restart: unless-stopped

services:
  kafka:
    image: apache/kafka:4.4.0
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_NUM_PARTITIONS: 6
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka-data:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  worker:
    <<: *stream-svdd
    ports:
      - 127.0.0.1::6066 # any free port, so that there can be several workers
    stop_grace_period: 15s

  # On localhost:6067. A container has to listen beyond loopback, so it makes itself a token:
  #   docker compose exec console cat token
  console:
    <<: *stream-svdd
    entrypoint: [sh, -ec]
    command:
      - |
        umask 077
        test -s token || python -c 'import secrets; print(secrets.token_urlsafe())' > token
        exec stream-svdd console --http 0.0.0.0:6066 --token-file token
    ports:
      - 127.0.0.1:6067:6066 # the port that the image's health check asks

  # NASA's Shuttle data, which comes with River, without its labels. It starts over when it ends.
  feed:
    <<: *stream-svdd
    entrypoint: [sh, -c]
    command:
      - >-
        python -c 'import json, river.datasets as d; [print(json.dumps(x)) for x, _ in d.Shuttle()]'
        | stream-svdd send - --rate 200
    init: true
    healthcheck:
      disable: true

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    ports:
      - 127.0.0.1:3000:3000
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true" # as a viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboard.json
    volumes:
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboard.json:ro
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro

volumes:
  kafka-data:
