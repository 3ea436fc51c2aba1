# Three nodes and one broker:  MILLRACE_TOKEN=$(openssl rand -hex 24) docker compose -f deploy/compose.yaml up
name: millrace

x-environment: &environment
  MILLRACE_BOOTSTRAP_SERVERS: kafka:9092
  MILLRACE_TOKEN: ${MILLRACE_TOKEN:?set MILLRACE_TOKEN to a long random text}

x-node: &node
  build: ..
  depends_on: [kafka]
  restart: unless-stopped
  # Longer than --shutdown-timeout, so that a node can hand its tasks over.
  stop_grace_period: 30s

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: [kafka:/var/lib/kafka/data]

  node-1:
    <<: *node
    environment:
      <<: *environment
      MILLRACE_ADVERTISE: node-1:8083
    ports: ["127.0.0.1:8083:8083"]
    volumes: [node-1:/var/lib/millrace]

  node-2:
    <<: *node
    environment:
      <<: *environment
      MILLRACE_ADVERTISE: node-2:8083
      MILLRACE_JOIN: node-1:8083,node-3:8083
    ports: ["127.0.0.1:8084:8083"]
    volumes: [node-2:/var/lib/millrace]

  node-3:
    <<: *node
    environment:
      <<: *environment
      MILLRACE_ADVERTISE: node-3:8083
      MILLRACE_JOIN: node-1:8083,node-2:8083
    ports: ["127.0.0.1:8085:8083"]
    volumes: [node-3:/var/lib/millrace]

volumes:
  kafka:
  node-1:
  node-2:
  node-3:
