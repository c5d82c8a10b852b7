# The production form. Put the settings in .env beside this file: see docs/deployment.md.
name: nodegap

x-nodegap: &nodegap
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgres://nodegap:${POSTGRES_PASSWORD:?set it in .env, from `openssl rand -hex 32`}@postgres/nodegap
    REDIS_URL: redis://redis:6379/0
    NODEGAP_SECRET_KEY: ${NODEGAP_SECRET_KEY:?set it in .env, from `openssl rand -hex 32`}
    NODEGAP_ALLOWED_HOSTS: ${NODEGAP_ALLOWED_HOSTS:?set it in .env to the dashboard's host name}
  volumes:
    - data:/data
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-worker-health: &worker-health
  test: ["CMD-SHELL", "celery -A dashboard inspect ping --timeout 10 -d celery@$$(hostname)"]
  interval: 60s
  timeout: 30s
  start_period: 30s

services:
  migrate:
    <<: *nodegap
    command: nodegap manage migrate --noinput
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *nodegap
    ports:
      - "127.0.0.1:8000:8000" # for a reverse proxy that speaks HTTPS
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
      interval: 15s
      timeout: 10s
      start_period: 30s

  worker:
    <<: *nodegap
    command: celery -A dashboard worker --queues polls --concurrency ${NODEGAP_POLL_CONCURRENCY:-8}
    stop_grace_period: 30s
    healthcheck: *worker-health

  # Its own worker, so that an alert never waits for a poll.
  alerts:
    <<: *nodegap
    command: celery -A dashboard worker --queues alerts --concurrency 3
    stop_grace_period: 30s
    healthcheck: *worker-health

  # No health check: beat is its container's only process. The heartbeat URL shows that it ticks.
  beat:
    <<: *nodegap
    command: celery -A dashboard beat

  redis:
    image: redis:7-alpine
    command: ["redis-server", "--save", ""] # the schedule and the outbox are in the database
    restart: unless-stopped
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 5s

  postgres:
    image: postgres:15-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: nodegap
      POSTGRES_DB: nodegap
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, from `openssl rand -hex 32`}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "nodegap"]
      interval: 5s

volumes:
  data:
  postgres:
