# From the project's root:
#
#   docker build --file deploy/Dockerfile --tag localhost/tailspool:0.1.0 .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --package tailspool-cli && mkdir -m 700 /store

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/tailspool /usr/local/bin/
COPY --from=build --chown=65532:65532 /store /var/lib/tailspool
ENV TAILSPOOL_DIR=/var/lib/tailspool
USER 65532:65532
ENTRYPOINT ["tailspool"]
