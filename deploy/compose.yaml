# No secret has a default: docs/deployment.md says how to make deploy/.env.
name: veduta

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?set S3_ACCESS_KEY in deploy/.env}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set S3_SECRET_KEY in deploy/.env}

x-environment: &environment
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_REGION: us-east-1
  VEDUTA_STORE: s3://veduta/store
  VEDUTA_BROKER: redis://:${VALKEY_PASSWORD:?set VALKEY_PASSWORD in deploy/.env}@valkey:6379/0

x-veduta: &veduta
  image: veduta:0.1.0
  pull_policy: never
  environment: *environment
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  volumes:
    - cache:/cache
    - ${SOURCES:?set SOURCES in deploy/.env to the folder of your files}:/sources:ro
  depends_on:
    init: {condition: service_completed_successfully}
    valkey: {condition: service_started}

services:
  valkey:
    image: valkey/valkey:9.1
    command: [valkey-server, --port, "6379", --save, "", --requirepass, "${VALKEY_PASSWORD:?}"]
    restart: unless-stopped

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    # Its gRPC ports ask for no key, and one of them listens wherever the S3 port does. So it has
    # no network, and the service `s3` forwards to its S3 socket.
    network_mode: none
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -volume.preStopSeconds=0
      - -s3
      - -s3.localSocket=/data/s3.sock
      - -s3.port=8334
      - -s3.port.iceberg=0
    environment: *s3-keys
    volumes: ["store:/data"]
    restart: unless-stopped

  s3:
    <<: *veduta
    entrypoint: [socat]
    command: ["TCP-LISTEN:8333,bind=0.0.0.0,fork,reuseaddr,nodelay,backlog=512", "UNIX-CONNECT:/data/s3.sock"]
    user: "1000"  # SeaweedFS's user, who owns the socket.
    environment: {}
    volumes: ["store:/data:ro"]
    depends_on:
      seaweedfs: {condition: service_started}

  init:
    <<: *veduta
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [init]
    restart: "no"
    depends_on:
      s3: {condition: service_started}

  bulk:
    <<: *veduta
    command: [worker, --queues, bulk]

  mapping:
    <<: *veduta
    command: [worker, --queues, mapping, --jobs, "1"]

  query:
    <<: *veduta
    command: [worker, --queues, query]

  scheduler:
    <<: *veduta
    command: [scheduler, --metrics-host, 0.0.0.0, --metrics-port, "9464"]

  web:
    <<: *veduta
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      VEDUTA_TOKEN: ${WEB_TOKEN:?set WEB_TOKEN in deploy/.env}
      VEDUTA_EDIT_TOKEN: ${WEB_EDIT_TOKEN:-}  # Without it, the app makes no changes.
      VEDUTA_ALLOWED_HOSTS: web,${WEB_HOSTS:-}
      VEDUTA_ROOTS: /sources
      VEDUTA_RUN_SCHEDULES: "false"  # The scheduler does.
    ports: ["127.0.0.1:8000:8000"]

volumes:
  cache:
  store:
