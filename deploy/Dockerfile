# Build from the repository's root: docker build -f deploy/Dockerfile -t veduta:0.1.0 .
# The base is any Debian 12 with Python 3.11 to 3.13 and its venv module.
ARG BASE=docker.io/library/python:3.12-slim-bookworm
FROM $BASE

# libarchive reads rar files, and socat forwards the S3 port.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libarchive13 libgomp1 socat \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY schemas /source/schemas
COPY workers /source/workers
COPY orchestrator /source/orchestrator
RUN python3 -m venv /opt/veduta \
    && /opt/veduta/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[cad]" \
    && useradd --uid 10001 --no-create-home --home-dir /cache veduta \
    && install -d -o veduta -g veduta /cache

# All that a process writes goes under /cache: compiled kernels, models, copies of snapshots.
ENV PATH=/opt/veduta/bin:$PATH HOME=/cache VEDUTA_CACHE=/cache/veduta NUMBA_CACHE_DIR=/cache/numba
USER 10001
WORKDIR /cache

# Fetch the models, and let the demo build their graphs and compile the kernels, so that no
# container has to. WARM=false leaves that to first use.
ARG WARM=true
RUN if [ "$WARM" = true ]; then \
        veduta download \
        && veduta demo /tmp/demo \
        && veduta search --text teapot --store /tmp/demo/store \
        && veduta identify /tmp/demo/query.jpg --store /tmp/demo/store \
        && rm -rf /tmp/demo "$VEDUTA_CACHE/segments" "$VEDUTA_CACHE/outputs"; \
    fi

ENTRYPOINT ["veduta"]
CMD ["--help"]
