# Cropward on PostgreSQL, Redis and S3. docs/deployment.md shows how to make the secrets in .env.
name: cropward

x-environment: &environment
  CROPWARD_DATABASE_URL: postgresql://cropward:${POSTGRES_PASSWORD:?make it as docs/deployment.md shows}@postgres/cropward
  CROPWARD_REDIS_URL: redis://:${REDIS_PASSWORD:?make it as docs/deployment.md shows}@redis/0
  CROPWARD_BUCKET_URL: s3://cropward
  CROPWARD_MLFLOW_URL: http://mlflow:8643
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: cropward
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?make it as docs/deployment.md shows}
  AWS_DEFAULT_REGION: us-east-1
  CROPWARD_CACHE_GB:
  CROPWARD_LEASE_SECONDS:
  CROPWARD_LOG_LEVEL:

x-server: &server
  restart: unless-stopped
  networks: [inside]
  security_opt: ["no-new-privileges:true"]

# Each container has a /data of its own, for scratch files and its cache.
x-cropward: &cropward
  <<: *server
  build: .
  init: true
  cap_drop: [ALL]
  environment: *environment
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    s3: {condition: service_healthy}
  healthcheck:
    test: [CMD-SHELL, "find /data/alive -mmin -2 | grep -q ."]
    interval: 20s
    start_period: 90s

x-worker: &worker
  <<: *cropward
  command: [run, worker]
  networks: [inside, outside] # To download pretrained weights.

services:
  api:
    <<: *cropward
    command: [run, api, --host, 0.0.0.0]
    environment:
      <<: *environment
      CROPWARD_ADMIN_TOKEN: ${CROPWARD_ADMIN_TOKEN:?make it as docs/deployment.md shows}
      FORWARDED_ALLOW_IPS:
    networks: [inside, outside]
    ports: ["${CROPWARD_LISTEN:-127.0.0.1:8642}:8642"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8642/healthz')"]
      interval: 10s
      start_period: 90s

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      args: {EXTRA: "tensorflow[and-cuda]"}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  quick-worker:
    <<: *cropward
    command: [run, worker, --queue, quick]

  keeper:
    <<: *cropward
    command: [run, keeper]

  # It has no login, so it holds no secret and is reached only through the API.
  mlflow:
    <<: *cropward
    command: [run, mlflow, --host, 0.0.0.0]
    environment:
      CROPWARD_MLFLOW_URL: http://mlflow:8643
      CROPWARD_LOG_LEVEL:
    depends_on: {}
    volumes: ["mlflow:/data"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8643/health')"]
      interval: 10s
      start_period: 120s

  postgres:
    <<: *server
    image: postgres:15
    environment:
      POSTGRES_USER: cropward
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    command: [postgres, -c, max_connections=300]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cropward]
      interval: 5s
      start_period: 60s

  # It saves nothing: the keeper announces again whatever message is lost.
  redis:
    <<: *server
    image: redis:7
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?}"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

  # Only its S3 port asks for a key, so the others stay on the container's loopback.
  s3:
    <<: *server
    image: chrislusf/seaweedfs:4.18
    environment:
      AWS_ACCESS_KEY_ID: cropward
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?}
    command:
      - server
      - -s3
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s

networks:
  inside: {internal: true}
  outside:

volumes:
  mlflow:
  postgres:
  s3:
