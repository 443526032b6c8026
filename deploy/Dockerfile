# From the project's root:
#
#   docker build --file deploy/Dockerfile --tag localhost/tailspool:0.2.0 .

# The base must have the C library that the builder links to.
ARG BUILDER=rust:1.95-bookworm
ARG BASE=debian:bookworm-slim

FROM $BUILDER AS build
ARG PROFILE=dist
ARG FEATURES=default
WORKDIR /src
COPY . .
RUN cargo install --locked --path crates/cli --root /out --target-dir /tmp/target \
      --profile "$PROFILE" --no-default-features --features "$FEATURES" \
    && rm -rf /tmp/target && mkdir -p /state && mkdir -m 700 /state/tailspool

FROM $BASE
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/tailspool /usr/local/bin/
# COPY keeps the mode only of what a directory holds.
COPY --from=build --chown=65532:65532 /state /var/lib
ENV TAILSPOOL_DIR=/var/lib/tailspool
USER 65532:65532
ENTRYPOINT ["tailspool"]
