# From the root of the checkout: docker build -f deploy/Dockerfile -t stream-svdd .
# Training FlowSVDD needs torch: add --build-arg EXTRAS=flow, and --build-arg TORCH_INDEX=URL with the
# index of PyTorch's CPU-only wheels. The default wheel brings gigabytes of CUDA libraries.
FROM python:3.13-slim AS build
ARG EXTRAS=""
ARG TORCH_INDEX=""
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/stream-svdd \
    && if [ -n "$TORCH_INDEX" ]; then \
        pip --python /opt/stream-svdd/bin/python install --no-cache-dir \
            --constraint constraints.txt --index-url "$TORCH_INDEX" --no-deps torch; \
    fi \
    && pip --python /opt/stream-svdd/bin/python install --no-cache-dir \
        --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.13-slim
COPY --from=build /opt/stream-svdd /opt/stream-svdd
RUN useradd --uid 10001 --create-home stream-svdd
USER 10001
WORKDIR /home/stream-svdd
ENV PATH=/opt/stream-svdd/bin:$PATH \
    STREAM_SVDD_HTTP=0.0.0.0:6066
EXPOSE 6066
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:6066/healthz')"]
ENTRYPOINT ["stream-svdd"]
CMD ["worker"]
