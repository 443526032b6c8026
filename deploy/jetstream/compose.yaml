# Three NATS nodes and two gateways, on ports 7421 and 7422 of this machine. See docs/reference/jetstream.md.
#
#   docker compose up --detach --build
#   docker compose run --rm gateway-1 token create admin --scope read,content,write,admin
name: tailspool

x-nats: &nats
  image: nats:2.15-alpine
  command: [--config, /etc/nats/nats.conf]
  configs: [{source: nats, target: /etc/nats/nats.conf}]
  restart: unless-stopped

x-gateway: &gateway
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  command: [serve, --listen, "0.0.0.0:7420", --allow-plaintext]
  environment:
    TAILSPOOL_STORE: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
    XDG_CACHE_HOME: /var/lib/tailspool
  # For the catalog. Each container gets its own.
  volumes: [/var/lib/tailspool]
  depends_on: [nats-1, nats-2, nats-3]
  read_only: true
  restart: unless-stopped

services:
  nats-1: {<<: *nats, environment: {NODE: nats-1}, volumes: ["nats-1:/data"]}
  nats-2: {<<: *nats, environment: {NODE: nats-2}, volumes: ["nats-2:/data"]}
  nats-3: {<<: *nats, environment: {NODE: nats-3}, volumes: ["nats-3:/data"]}
  gateway-1: {<<: *gateway, ports: ["127.0.0.1:7421:7420"]}
  gateway-2: {<<: *gateway, ports: ["127.0.0.1:7422:7420"]}

configs:
  nats:
    content: |
      server_name: $$NODE
      jetstream { store_dir: /data }
      cluster {
        name: logs
        port: 6222
        routes: ["nats://nats-1:6222", "nats://nats-2:6222", "nats://nats-3:6222"]
      }

volumes:
  nats-1:
  nats-2:
  nats-3:
