# From the repository's root: docker build -f docker/Dockerfile -t ckptd .
FROM debian:bookworm-slim AS build
WORKDIR /src
# The packages get a layer of their own, which outlasts changes to the sources.
COPY mk/packages mk/packages
COPY scripts/install-packages scripts/install-packages
RUN scripts/install-packages build deb
COPY . .
RUN make deb DEB_MAINTAINER=unknown && mv dist/ckptd_*.deb /ckptd.deb

FROM debian:bookworm-slim
# The client is for `ckptd backup` and `restore`. With POSTGRES=postgresql the image can also run the embedded database.
ARG POSTGRES=postgresql-client
COPY --from=build /ckptd.deb /tmp/ckptd.deb
RUN groupadd --gid 10001 ckptd \
    && useradd --uid 10001 --gid ckptd --home-dir /var/lib/ckptd --shell /usr/sbin/nologin ckptd \
    && mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/ckptd.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /tmp/ckptd.deb curl "$POSTGRES" \
    && apt-get clean \
    && rm -rf /tmp/ckptd.deb /var/lib/apt/lists/* /etc/ssl/private/ssl-cert-snakeoil.key

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV CKPTD_DATA=/var/lib/ckptd CKPTD_LISTEN=0.0.0.0:8470
WORKDIR /var/lib/ckptd
VOLUME /var/lib/ckptd
EXPOSE 8470
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m \
    CMD curl -fsSk --noproxy '*' "http${CKPTD_TLS_CERT:+s}://127.0.0.1:${CKPTD_LISTEN##*:}/healthz" || exit 1
ENTRYPOINT ["ckptd"]
CMD ["serve"]
