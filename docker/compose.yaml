# ckptd with PostgreSQL and Garage, an S3 store. In this folder: ./make-secrets && docker compose up -d
name: ckptd

x-ckptd-image: &ckptd-image
  build:
    context: ..
    dockerfile: docker/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  ckptd:
    <<: *ckptd-image
    restart: unless-stopped
    # A stop takes seconds. This leaves room for a --shutdown-timeout of 5m.
    stop_grace_period: 6m
    ports: ["${PUBLISH:-127.0.0.1:8470}:8470"]
    volumes: [ckptd:/var/lib/ckptd]
    environment:
      CKPTD_DATABASE: postgresql://ckptd:${POSTGRES_PASSWORD:?run ./make-secrets}@postgres:5432/ckptd
      CKPTD_DATABASE_WAIT: 1m
      CKPTD_STORE: s3://checkpoints
      CKPTD_S3_ENDPOINT: http://s3:3900
      CKPTD_S3_REGION: garage
      CKPTD_LOG_FORMAT: json
      CKPTD_PUBLIC_URL: ${CKPTD_PUBLIC_URL:-}
      CKPTD_HUB_TOKEN: ${CKPTD_HUB_TOKEN:-}
      AWS_ACCESS_KEY_ID: ${S3_KEY_ID:?run ./make-secrets}
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run ./make-secrets}
    depends_on:
      postgres: {condition: service_healthy}
      s3-setup: {condition: service_completed_successfully}

  postgres:
    # No newer than the pg_dump in ckptd's image, or `ckptd backup` would refuse it.
    image: postgres:15-bookworm
    restart: unless-stopped
    stop_grace_period: 2m
    shm_size: 256m
    volumes: [postgres:/var/lib/postgresql/data]
    environment:
      POSTGRES_USER: ckptd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./make-secrets}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --data-checksums
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ckptd]
      interval: 5s
      start_period: 1m

  s3:
    image: dxflrs/garage:v2.2.0
    restart: unless-stopped
    volumes:
      - ./garage.toml:/etc/garage.toml:ro
      - s3:/var/lib/garage
    environment:
      GARAGE_RPC_SECRET: ${GARAGE_RPC_SECRET:?run ./make-secrets}
      GARAGE_ADMIN_TOKEN: ${GARAGE_ADMIN_TOKEN:?run ./make-secrets}

  # Garage's image has no shell, so its bucket is made from ckptd's.
  s3-setup:
    <<: *ckptd-image
    entrypoint: [bash, /setup-garage]
    healthcheck: {disable: true}
    volumes: [./setup-garage:/setup-garage:ro]
    environment:
      GARAGE_ADMIN_URL: http://s3:3903
      GARAGE_ADMIN_TOKEN: ${GARAGE_ADMIN_TOKEN:?run ./make-secrets}
      S3_BUCKET: checkpoints
      S3_KEY_ID: ${S3_KEY_ID:?run ./make-secrets}
      S3_SECRET_KEY: ${S3_SECRET_KEY:?run ./make-secrets}
    depends_on: [s3]

volumes:
  ckptd:
  postgres:
  s3:
