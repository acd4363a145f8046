# make .env && docker compose up --detach --wait
# docs/deployment.md has the rest.
name: mapmill

x-mapmill: &mapmill
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}

x-store: &store
  MAPMILL_STORAGE_URL: s3://mapmill
  AWS_ENDPOINT_URL: http://s3:9000
  AWS_ACCESS_KEY_ID: mapmill
  AWS_SECRET_ACCESS_KEY: &s3-password ${S3_PASSWORD:?run make .env to generate the passwords}
  AWS_EC2_METADATA_DISABLED: "true"

x-database: &database
  MAPMILL_DATABASE_URL: postgresql://mapmill@postgres:5432/mapmill
  # Outside the URL, it needs no escaping.
  PGPASSWORD: &postgres-password ${POSTGRES_PASSWORD:?run make .env to generate the passwords}

x-ray: &ray
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?run make .env to generate the passwords}
  RAY_USAGE_STATS_ENABLED: "0"

x-ray-service: &ray-service
  <<: *mapmill
  profiles: [ray]
  build: {context: ., args: {EXTRAS: "[ray]"}}
  # For Ray's object store, which carries only tasks and their news.
  shm_size: 512m

services:
  api:
    <<: *mapmill
    command: [mapmill, serve, --no-worker, --host, 0.0.0.0, --port, "8470"]
    environment:
      <<: [*store, *database]
      MAPMILL_ADMIN_TOKEN: ${MAPMILL_ADMIN_TOKEN:?run make .env to generate the passwords}
    ports: ["127.0.0.1:${API_PORT:-8470}:8470"]
    volumes: ["api:/var/lib/mapmill"]
    healthcheck:
      test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:8470/v1/health?ready=true"]
      interval: 10s
      timeout: 10s
      start_period: 60s

  worker:
    <<: *mapmill
    command: [mapmill, worker]
    environment:
      <<: [*store, *database]
    deploy:
      replicas: ${WORKERS:-1}
    # Shared, so that one worker clears away another's scratch files and reuses its Python packages.
    volumes: ["workers:/var/lib/mapmill"]
    stop_grace_period: 30s
    healthcheck:
      # A worker has no port. It is well while it keeps renewing its lease.
      test:
        - CMD
        - python
        - -c
        - |
          import socket, sys
          from mapmill_jobs.application.backend import Backend
          from mapmill_jobs.config.settings import read_settings

          with Backend(read_settings(), create_first_user=False) as backend:
              if socket.gethostname() not in {worker.host for worker in backend.workers.list_live_workers()}:
                  sys.exit("This worker holds no lease.")
      interval: 30s
      timeout: 30s
      start_period: 60s

  # WORKERS=0 RAY_NODES=4 docker compose --profile ray up --detach. See docs/scaling.md.
  ray-head:
    <<: *ray-service
    command:
      - sh
      - -c
      - >-
        ray start --head --port=6379 --num-cpus=0 --include-dashboard=false --object-store-memory=400000000
        && exec mapmill worker
    environment:
      <<: [*store, *database, *ray]
      MAPMILL_RAY_ADDRESS: ray-head:6379
    stop_grace_period: 30s

  ray-node:
    <<: *ray-service
    command: [ray, start, "--address=ray-head:6379", --object-store-memory=400000000, --block]
    environment:
      <<: [*store, *ray]
    depends_on: [ray-head]
    deploy:
      replicas: ${RAY_NODES:-2}

  bucket:
    <<: *mapmill
    restart: "no"
    depends_on:
      s3: {condition: service_healthy}
    command:
      - python
      - -c
      - |
        import contextlib, os, boto3

        s3 = boto3.client("s3")
        with contextlib.suppress(s3.exceptions.BucketAlreadyOwnedByYou):
            s3.create_bucket(Bucket=os.environ["MAPMILL_STORAGE_URL"].removeprefix("s3://"))
    environment: *store

  postgres:
    image: postgres:17
    restart: unless-stopped
    # Room for 30 workers. Each holds up to 9 connections, as does the API.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_DB: mapmill
      POSTGRES_USER: mapmill
      POSTGRES_PASSWORD: *postgres-password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that only sets up a new volume answers on the socket too.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, mapmill]
      interval: 5s
      timeout: 5s
      start_period: 60s

  s3:
    image: ${S3_IMAGE:-pgsty/silo:RELEASE.2026-11-12T00-00-00Z}
    restart: unless-stopped
    command: [server, /data, --address, "0.0.0.0:9000"]
    environment:
      MINIO_ROOT_USER: mapmill
      MINIO_ROOT_PASSWORD: *s3-password
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:${S3_PORT:-9000}:9000"]
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:9000/minio/health/cluster"]
      interval: 5s
      timeout: 5s
      start_period: 60s

volumes:
  api:
  workers:
  postgres:
  s3:
