# Three ZooKeeper servers and three firn nodes; see docs/guides/deploying.md.
# They share one host, so for high availability run the same services on three.
#
#   docker compose up -d
#   curl http://127.0.0.1:8081/id

x-zookeeper: &zookeeper
  image: ${ZOOKEEPER_IMAGE:-zookeeper:3.9}
  restart: unless-stopped
  healthcheck:
    # "srvr" reports a mode only inside a quorum; "ruok" answers without one.
    test: ["CMD", "bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/2181 && echo srvr >&3 && grep -q ^Mode: <&3"]
    interval: 5s
    timeout: 5s
    start_period: 60s

x-zookeeper-environment: &zookeeper-environment
  ZOO_SERVERS: server.1=zk1:2888:3888;2181 server.2=zk2:2888:3888;2181 server.3=zk3:2888:3888;2181
  # In hours. Every heartbeat is a write, and by default no log is ever purged.
  ZOO_AUTOPURGE_PURGEINTERVAL: "1"
  ZOO_ADMINSERVER_ENABLED: "false"

# The health check comes with the image.
x-firn: &firn
  image: ${FIRN_IMAGE:-firn:local}
  # firn1 builds the image for all three.
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  environment:
    FIRN_ZK: zk1:2181,zk2:2181,zk3:2181
  depends_on:
    zk1: {condition: service_healthy}
    zk2: {condition: service_healthy}
    zk3: {condition: service_healthy}

services:
  zk1:
    <<: *zookeeper
    environment:
      <<: *zookeeper-environment
      ZOO_MY_ID: "1"
    volumes: ["zk1-data:/data", "zk1-datalog:/datalog"]

  zk2:
    <<: *zookeeper
    environment:
      <<: *zookeeper-environment
      ZOO_MY_ID: "2"
    volumes: ["zk2-data:/data", "zk2-datalog:/datalog"]

  zk3:
    <<: *zookeeper
    environment:
      <<: *zookeeper-environment
      ZOO_MY_ID: "3"
    volumes: ["zk3-data:/data", "zk3-datalog:/datalog"]

  # A node's default name holds its host name. A fixed one lets a recreated
  # container find its journal and its worker ID again.
  firn1:
    <<: *firn
    build:
      context: .
      # With no value: taken from the environment if set there.
      args: [GO_IMAGE, RUNTIME_IMAGE]
    hostname: firn1
    ports: ["127.0.0.1:${FIRN1_PORT:-8081}:8080"]
    volumes: ["firn1-data:/data"]

  firn2:
    <<: *firn
    hostname: firn2
    ports: ["127.0.0.1:${FIRN2_PORT:-8082}:8080"]
    volumes: ["firn2-data:/data"]

  firn3:
    <<: *firn
    hostname: firn3
    ports: ["127.0.0.1:${FIRN3_PORT:-8083}:8080"]
    volumes: ["firn3-data:/data"]

volumes:
  zk1-data:
  zk1-datalog:
  zk2-data:
  zk2-datalog:
  zk3-data:
  zk3-datalog:
  firn1-data:
  firn2-data:
  firn3-data:
