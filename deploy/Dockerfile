# Three images, chosen with --target: server (the default), client and link.
#   docker build -f deploy/Dockerfile --target client -t onn-client .
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# A BUILD_IMAGE that already has the programs in /programs needs no compiler.
RUN if [ ! -d /programs ]; then \
        CARGO_TARGET_DIR=target cargo build --release --locked \
            --bin onn-server --bin onn-client --bin onn-link \
        && mkdir /programs \
        && cd target/release \
        && cp onn-server onn-client onn-link /programs \
        && strip /programs/*; \
    fi

FROM ${BASE_IMAGE} AS base
# A new volume takes its folder's mode, and must suit any --user. The programs keep their own files private.
RUN mkdir -m 1777 /var/lib/onn /var/cache/onn /credentials
COPY LICENSE-APACHE LICENSE-MIT server/models/README.md /usr/share/doc/onn/
ENV ONN_CACHE_DIR=/var/cache/onn
USER 10001:10001

FROM base AS link
COPY --from=build /programs/onn-link /usr/local/bin/
# A socket listens on port 7450 (hex 1D1A). Connecting to it would reach the far side.
HEALTHCHECK --interval=5s --timeout=5s CMD ["grep", "-q", ":1D1A 00000000:0000 0A", "/proc/net/tcp"]
ENTRYPOINT ["onn-link", "--listen", "0.0.0.0:7450"]

FROM base AS client
COPY --from=build /programs/onn-client /usr/local/bin/
ENV ONN_STATE_DIR=/var/lib/onn/state
# For `daemon`, which is healthy while it has a session with the server.
HEALTHCHECK --interval=10s --timeout=5s --start-period=1m CMD ["bash", "-c", \
    "exec 3<>/dev/tcp/127.0.0.1/7451 && printf 'GET /status HTTP/1.0\\r\\nHost: localhost\\r\\nAuthorization: Bearer %s\\r\\n\\r\\n' \"${ONN_TOKEN:-none}\" >&3 && grep -q '\"connected\":true' <&3"]
ENTRYPOINT ["onn-client"]

FROM base AS server
# For a store at a rediss:// address.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /programs/onn-server /usr/local/bin/
ENV ONN_LISTEN=0.0.0.0:7450 ONN_STATE_DIR=/var/lib/onn/state
EXPOSE 7450
# The port opens once the models are ready, and one may be compiled first.
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m CMD ["onn-server", "health"]
ENTRYPOINT ["onn-server"]
