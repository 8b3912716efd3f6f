# Greenroom and MySQL on one machine. docs/operations.md has the steps.
name: greenroom

x-greenroom: &greenroom
  build: { context: .., dockerfile: deploy/Dockerfile }
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 45s
  configs: [greenroom.toml]
  environment:
    GREENROOM_CONFIG: /greenroom.toml
    GREENROOM_DATABASE__URL: mysql://greenroom:${MYSQL_PASSWORD:?set it in deploy/.env}@mysql/greenroom?ssl-mode=required
    GREENROOM_AUTH__SECRET: ${AUTH_SECRET:?set it in deploy/.env}
    GREENROOM_API__OPS_LISTEN: 0.0.0.0:9090
    GREENROOM_WORKER__OPS_LISTEN: 0.0.0.0:9090

services:
  mysql:
    image: mysql:8.4
    restart: unless-stopped
    environment:
      MYSQL_DATABASE: greenroom
      MYSQL_USER: greenroom
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?set it in deploy/.env}
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    volumes: [mysql:/var/lib/mysql]
    healthcheck:
      # By TCP, because the server that sets up a new volume listens only on its socket.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1]
      interval: 3s
      retries: 60

  migrate:
    <<: *greenroom
    command: [greenroom-api, migrate]
    depends_on:
      mysql: { condition: service_healthy }

  api:
    <<: *greenroom
    command: [greenroom-api, serve]
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    ulimits: { nofile: 16384 }
    depends_on:
      migrate: { condition: service_completed_successfully }

  worker:
    <<: *greenroom
    command: [greenroom-worker, run]
    restart: unless-stopped
    depends_on:
      migrate: { condition: service_completed_successfully }

configs:
  greenroom.toml: { file: ../greenroom.toml }

volumes:
  mysql:
