FROM mambaorg/micromamba:2 AS micromamba
FROM node:20-bookworm-slim AS node

FROM rust:1.95-bookworm AS build
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY --from=node /usr/local/ /usr/local/
WORKDIR /src
COPY . .
RUN make dist && mkdir /opt/millrace && tar -C /opt/millrace --strip-components=1 -xzf dist/*.tar.gz

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/millrace millrace
COPY --from=build /opt/millrace /opt/millrace
# The node refuses this address until MILLRACE_TOKEN is set.
ENV PATH=/opt/millrace/bin:$PATH MILLRACE_LISTEN=0.0.0.0:8083 MILLRACE_DATA_DIR=/var/lib/millrace/data
USER 10001
WORKDIR /var/lib/millrace
VOLUME /var/lib/millrace
EXPOSE 8083
ENTRYPOINT ["millrace"]
CMD ["serve"]
