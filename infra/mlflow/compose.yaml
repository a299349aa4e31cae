# A team's tracking server:
#   POSTGRES_PASSWORD=... MLFLOW_HOST=mlflow.example.org docker compose -f infra/mlflow/compose.yaml up -d
# It has no logins, so it listens on loopback. Put your authenticating proxy in front, or on a
# private network set LISTEN_ON to the machine's address there.
services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --username=mlflow]
      interval: 5s
  mlflow:
    build:
      dockerfile_inline: |
        FROM python:3.11-slim-bookworm
        RUN pip install --no-cache-dir mlflow==3.18.2 psycopg2-binary
    restart: unless-stopped
    depends_on:
      database: {condition: service_healthy}
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
      MLFLOW_DISABLE_TELEMETRY: "true"
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --backend-store-uri=postgresql+psycopg2://mlflow@database/mlflow
      - --artifacts-destination=/artifacts
      - --allowed-hosts=${MLFLOW_HOST:-mlflow},${MLFLOW_HOST:-mlflow}:5000,localhost:5000,127.0.0.1:5000
      # Without this, it refuses its own pages' requests from any host but localhost.
      - --cors-allowed-origins=https://${MLFLOW_HOST:-mlflow},http://${MLFLOW_HOST:-mlflow},http://${MLFLOW_HOST:-mlflow}:5000
    ports: ["${LISTEN_ON:-127.0.0.1}:5000:5000"]
    volumes: [artifacts:/artifacts]
volumes:
  database:
  artifacts:
