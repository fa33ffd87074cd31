# Build from the repository's root: docker build -f deploy/Dockerfile -t veduta:0.1.0 .
FROM python:3.12-slim-bookworm

# libarchive reads rar files.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libarchive13 libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY schemas /source/schemas
COPY workers /source/workers
COPY orchestrator /source/orchestrator
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[cad]" \
    && useradd --uid 10001 --no-create-home --home-dir /cache veduta \
    && install -d -o veduta -g veduta /cache

# All that a process writes goes under /cache: compiled kernels, the encoder, copies of snapshots.
ENV HOME=/cache VEDUTA_CACHE=/cache/veduta NUMBA_CACHE_DIR=/cache/numba
USER 10001
WORKDIR /cache
ENTRYPOINT ["veduta"]
CMD ["--help"]
