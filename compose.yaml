# The service, a worker and their ledger. Put both secrets in a file named .env:
#   POSTGRES_PASSWORD=...
#   PROVENANCE_GUARD_TOKENS=myapp:...
x-guard: &guard
  build: .
  restart: unless-stopped
  environment:
    PROVENANCE_GUARD_LEDGER: postgresql://guard@ledger/guard
    PGPASSWORD: ${POSTGRES_PASSWORD:?}
    PROVENANCE_GUARD_TOKENS: ${PROVENANCE_GUARD_TOKENS:?}

services:
  service:
    <<: *guard
    command: [serve, --host, 0.0.0.0, --workers]
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      ledger: { condition: service_healthy }

  worker:
    <<: *guard
    command: [worker, --service]
    healthcheck: { disable: true }
    depends_on:
      service: { condition: service_healthy }

  ledger:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: guard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["ledger:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, guard]
      interval: 2s
      retries: 30

volumes:
  ledger:
