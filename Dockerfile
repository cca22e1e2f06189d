# Any Debian with Python 3.11 or newer, such as a hospital's own hardened one.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /source
COPY requirements/runtime.txt requirements/
RUN python -m venv /opt/concilium \
    && /opt/concilium/bin/pip install --no-cache-dir --requirement requirements/runtime.txt
COPY pyproject.toml README.md LICENSE ./
COPY app app
COPY migrations migrations
RUN /opt/concilium/bin/pip install --no-cache-dir --no-deps . && /opt/concilium/bin/pip check

FROM ${BASE}
# LightGBM needs libgomp. Debian withdraws superseded versions, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /data concilium
COPY --from=build /opt/concilium /opt/concilium
# Compiled code stays out of the volume, which outlives an upgrade.
ENV PATH=/opt/concilium/bin:$PATH \
    CONCILIUM_HOME=/data \
    NUMBA_CACHE_DIR=/tmp/compiled
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s CMD ["concilium", "health"]
ENTRYPOINT ["concilium"]
CMD ["serve", "--host", "0.0.0.0"]
