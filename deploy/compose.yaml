# Untested: this file has never been run. Set METRICIS_URL and POSTGRES_PASSWORD, and put a TLS proxy before port 8000.
x-metricis: &metricis
  build: { context: .., dockerfile: deploy/Dockerfile }
  environment:
    METRICIS_URL: ${METRICIS_URL:?the public https address}
    DATABASE_URL: postgres://metricis:${POSTGRES_PASSWORD:?}@database/metricis
    # A variable with no value is passed through from the shell or from deploy/.env, if it is set there.
    AI_EFFORT:
    AI_ENABLED:
    AI_MAX_TOKENS:
    AI_MODEL_ID:
    AI_TEMPERATURE:
    AI_TIMEOUT:
    ANTHROPIC_API_KEY:
    ANTHROPIC_BASE_URL:
    METRICIS_API_RATE:
    METRICIS_DOCUMENT_DIR:
    METRICIS_EMAIL_FROM:
    METRICIS_EMAIL_URL:
    METRICIS_IDLE_MINUTES:
    METRICIS_LOG_FORMAT:
    METRICIS_METRICS_TOKEN:
    METRICIS_OIDC_CLIENT_ID:
    METRICIS_OIDC_NAME:
    METRICIS_OIDC_SECRET:
    METRICIS_OIDC_URL:
    METRICIS_SECRET_KEY:
    METRICIS_WORKERS:
  volumes: [data:/data]
  init: true
  restart: unless-stopped
  depends_on: { migrate: { condition: service_completed_successfully } }

services:
  database:
    image: postgres:15 # the same major version as the image's pg_dump
    environment: { POSTGRES_USER: metricis, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?}" }
    volumes: [database:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck: { test: [CMD, pg_isready, -h, 127.0.0.1, -U, metricis], interval: 5s }
  migrate:
    <<: *metricis
    command: [migrate]
    restart: "no"
    depends_on: { database: { condition: service_healthy } }
  web:
    <<: *metricis
    # Any peer is believed, which is safe only because the port is published on loopback alone.
    command: [web, --host, 0.0.0.0, --proxy, "*"]
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *metricis
    command: [worker]

volumes: { data: {}, database: {} }
