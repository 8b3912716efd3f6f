# From the repository's root: docker build -f deploy/Dockerfile -t greenroom .
FROM rust:1.100-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked -p greenroom-api -p greenroom-worker && \
    install -D -t /out target/release/greenroom-api target/release/greenroom-worker

FROM debian:trixie-slim
RUN apt-get update && \
    apt-get install --yes --no-install-recommends ca-certificates && \
    rm -rf /var/lib/apt/lists/*
COPY --from=build /out/ /usr/local/bin/
USER 65532:65532
ENV GREENROOM_API__LISTEN=0.0.0.0:8080
EXPOSE 8080
CMD ["greenroom-api", "serve"]
