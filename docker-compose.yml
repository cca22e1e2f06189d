# Before the first start, write the database's password to secrets/database_password:
# see docs/deployment.md.
name: concilium

x-concilium: &concilium
  build: .
  image: concilium
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 40s
  secrets: [database_password]
  networks: [private]
  environment:
    CONCILIUM_DATABASE_URL: postgresql://concilium@database/concilium
    CONCILIUM_DATABASE_PASSWORD_FILE: /run/secrets/database_password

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
    volumes: ["api:/data"]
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
