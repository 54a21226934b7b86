# A model owner and a lab in separate containers; docs/deployment.md has the settings.
#
#   lab -- lan or wan -- owner
#   lab -- replicas-wan -- proxy -- replica-a, replica-b -- store     (the profile "replicas")

x-confined: &confined
  # Whoever can read the mounted models and scans.
  user: ${ONN_USER:-10001:10001}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  # The name of a stopped container is not looked up outside, and fails soon.
  dns: 127.0.0.1
  dns_opt: ["timeout:1"]

x-build: &build
  context: ..
  dockerfile: deploy/Dockerfile

x-bases: &bases
  BUILD_IMAGE: ${ONN_BUILD_IMAGE:-rust:1.95-bookworm}
  BASE_IMAGE: ${ONN_BASE_IMAGE:-debian:bookworm-slim}

x-often: &often
  interval: 2s

x-server: &server
  <<: *confined
  image: onn-server:${ONN_TAG:-local}
  pull_policy: never
  working_dir: /models
  healthcheck: *often
  # Longer than the server's drain.
  stop_grace_period: 30s

# Each is passed on if it is set.
x-model: &model
  ONN_MODELS:
  ONN_PROTOCOL:
  ONN_REVEAL:
  ONN_CALIBRATION:
  ONN_LABELS:
  ONN_MEAN:
  ONN_STD:
  ONN_HEAD:
  ONN_THRESHOLD:
  ONN_UNIT:
  ONN_WINDOW:
  ONN_MODALITY:

x-store: &store
  ONN_REDIS: redis://:${ONN_STORE_PASSWORD:-}@store:6379
  ONN_REDIS_PLAINTEXT: "true"

x-invite: &invite
  <<: *server
  working_dir: /credentials
  healthcheck: {disable: true}
  entrypoint:
    - sh
    - -c
    - test -e "$$0.credentials" || onn-server invite "$$0" --address "$$1" --budget "$$2"

x-link: &link
  <<: *confined
  image: onn-link:${ONN_TAG:-local}
  pull_policy: never
  healthcheck: *often
  networks: [lab, owner]

x-replica: &replica
  <<: *server
  profiles: [replicas]
  environment:
    <<: [*model, *store]
    ONN_METRICS: 0.0.0.0:7452
  volumes:
    - replicas-key:/var/lib/onn:ro
    - ${ONN_MODEL_DIR:-../server/models}:/models:ro
  networks: [replicas, store]
  depends_on:
    replicas-invite: {condition: service_completed_successfully}

services:
  # Makes the server's key and the lab's credentials, once.
  invite:
    <<: *invite
    command: [lab, "wan:7450", "${ONN_BUDGET:-1000}"]
    volumes:
      - state:/var/lib/onn
      - credentials:/credentials
    network_mode: none

  owner:
    <<: *server
    build: {<<: *build, target: server, args: *bases}
    environment: *model
    volumes:
      - state:/var/lib/onn
      - compiled:/var/cache/onn
      - ${ONN_MODEL_DIR:-../server/models}:/models:ro
    networks: [owner]
    depends_on:
      invite: {condition: service_completed_successfully}

  lan:
    <<: *link
    build: {<<: *build, target: link, args: *bases}
    command: [lan, --to, "owner:7450"]

  wan:
    <<: *link
    command: [wan, --to, "owner:7450"]

  lab:
    <<: *confined
    image: onn-client:${ONN_TAG:-local}
    pull_policy: never
    build: {<<: *build, target: client, args: *bases}
    command: [daemon, --in-container, --listen, "0.0.0.0:7451", --server, "${ONN_LINK:-wan}:7450"]
    working_dir: /scans
    environment:
      ONN_CREDENTIALS: /credentials/lab.credentials
      ONN_MODEL: ${ONN_MODEL_NAME:-}
      ONN_TOKEN:
    volumes:
      - credentials:/credentials:ro
      - hints:/var/cache/onn
      - ${ONN_SCAN_DIR:-../samples}:/scans:ro
    # A batch that has been paid for is finished first.
    stop_grace_period: 5m
    # The page has no TLS, so it must stay on the host's loopback.
    ports: ["127.0.0.1:${ONN_PAGE_PORT-7451}:7451"]
    networks: [lab, page]
    healthcheck: *often
    depends_on:
      owner: {condition: service_healthy}
      lan: {condition: service_started}
      wan: {condition: service_started}

  store:
    <<: *confined
    profiles: [replicas]
    image: ${ONN_STORE_IMAGE:-redis:7-bookworm}
    # The owner of /data in the images of Redis and Valkey.
    user: "999:999"
    environment:
      REDISCLI_AUTH: ${ONN_STORE_PASSWORD:-}
    # A charge is on disk before it is confirmed.
    entrypoint:
      - sh
      - -c
      - >-
        exec redis-server --dir /data --appendonly yes --appendfsync always --save ""
        --requirepass "$${REDISCLI_AUTH:?set ONN_STORE_PASSWORD}"
    volumes: ["store:/data"]
    networks: [store]
    healthcheck:
      <<: *often
      test: redis-cli ping | grep -q PONG
      start_period: 1m

  replicas-invite:
    <<: *invite
    profiles: [replicas]
    command: [replicas-lab, "replicas-wan:7450", "${ONN_BUDGET:-1000}"]
    environment: *store
    volumes:
      - replicas-key:/var/lib/onn
      - credentials:/credentials
    networks: [store]
    depends_on:
      store: {condition: service_healthy}

  replica-a: *replica
  replica-b: *replica

  proxy:
    <<: *confined
    profiles: [replicas]
    image: ${ONN_PROXY_IMAGE:-haproxy:lts}
    entrypoint: [haproxy, -db, -f, /etc/haproxy.cfg]
    volumes: ["./haproxy.cfg:/etc/haproxy.cfg:ro"]
    networks: [owner, replicas]
    stop_signal: SIGTERM
    healthcheck:
      <<: *often
      test: [CMD, grep, -q, ":1D1A 00000000:0000 0A", /proc/net/tcp]
    depends_on:
      replica-a: {condition: service_healthy}
      replica-b: {condition: service_healthy}

  replicas-wan:
    <<: *link
    profiles: [replicas]
    command: [wan, --to, "proxy:7450"]
    depends_on:
      proxy: {condition: service_healthy}

networks:
  lab: {internal: true}
  owner: {internal: true}
  replicas: {internal: true}
  store: {internal: true}
  # An internal network cannot publish a port. This one can, but gets no address translation outwards.
  page:
    driver_opts: {com.docker.network.bridge.enable_ip_masquerade: "false"}

volumes:
  state:
  compiled:
  credentials:
  hints:
  replicas-key:
  store:
