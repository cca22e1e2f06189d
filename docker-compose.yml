# Before the first start, write the database's password to secrets/database_password:
# see docs/deployment.md.
name: concilium

x-concilium: &concilium
  image: concilium
  pull_policy: never # It is built here, by `migrate`; no registry's image of that name will do.
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 40s
  secrets: [database_password]
  networks: [private]
  # A name without a value is passed on from .env or the shell, if it is set there.
  environment: &settings
    CONCILIUM_DATABASE_URL: postgresql://concilium@database/concilium
    CONCILIUM_DATABASE_PASSWORD_FILE: /run/secrets/database_password
    CONCILIUM_JOB_SECONDS:
    CONCILIUM_JOB_THREADS:
    CONCILIUM_LOG_LEVEL:
    CONCILIUM_MAX_UPLOAD_MB:
    CONCILIUM_MODEL_CACHE_MB:
    CONCILIUM_REQUIRE_APPROVAL:
    CONCILIUM_RETENTION_DAYS:
    CONCILIUM_WORKER_SILENCE_SECONDS:

services:
  database:
    image: postgres:17
    restart: unless-stopped
    # A failed statement's detail can quote a row.
    command: [postgres, -c, log_error_verbosity=terse]
    secrets: [database_password]
    networks: [private]
    environment:
      POSTGRES_USER: concilium
      POSTGRES_PASSWORD_FILE: /run/secrets/database_password
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: while it first sets itself up, the server listens on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, concilium]
      interval: 3s
      retries: 20

  migrate:
    <<: *concilium
    build: . # Here only: several services that export one image at once can fail.
    command: [migrate]
    healthcheck: { disable: true }
    depends_on:
      database: { condition: service_healthy }

  api:
    <<: *concilium
    restart: unless-stopped
    command: [serve, --host, 0.0.0.0, --no-worker]
    networks: [private, public]
    ports: ["${CONCILIUM_PUBLISH:-127.0.0.1:8000}:8000"]
    # The files that these settings name go in secrets/api, and are found in /etc/concilium.
    volumes: ["api:/data", "./secrets/api:/etc/concilium:ro"]
    environment:
      <<: *settings
      CONCILIUM_CDS_ISSUERS_FILE:
      CONCILIUM_CDS_ORIGINS:
      CONCILIUM_OIDC_FILE:
      CONCILIUM_TLS_CERTIFICATE:
      CONCILIUM_TLS_KEY:
      FORWARDED_ALLOW_IPS:
      # Under another name, since the shell's own SSL_CERT_FILE is a path on the host.
      SSL_CERT_FILE: ${CONCILIUM_AUTHORITIES:-/etc/ssl/certs/ca-certificates.crt}
    depends_on:
      migrate: { condition: service_completed_successfully }

  worker:
    <<: *concilium
    restart: unless-stopped
    command: [worker]
    healthcheck: { disable: true }
    volumes: ["worker:/data"]
    depends_on:
      migrate: { condition: service_completed_successfully }

networks:
  private: { internal: true }
  public:

volumes:
  database:
  api:
  worker:

secrets:
  database_password:
    file: secrets/database_password
