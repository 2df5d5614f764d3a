FROM python:3.12-slim AS build
WORKDIR /build
COPY pyproject.toml README.md LICENSE ./
COPY src src
COPY app app
COPY attacks attacks
COPY defenses defenses
COPY judges judges
RUN python -m venv --without-pip /opt/sluicegate \
    && pip --python /opt/sluicegate/bin/python install --no-cache-dir .

FROM python:3.12-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data sluicegate \
    && install --directory --owner 10001 --group 10001 /data
COPY --from=build /opt/sluicegate /opt/sluicegate
ENV PATH=/opt/sluicegate/bin:$PATH \
    ORT_DISABLE_TELEMETRY=1 \
    PYTHONUNBUFFERED=1 \
    SLUICEGATE_DATA_DIR=/data
USER 10001:10001
WORKDIR /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["sluicegate"]
# This refuses to start until keys are configured, so the image is never an open relay.
CMD ["serve", "--host", "0.0.0.0"]
