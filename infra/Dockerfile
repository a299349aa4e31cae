# One image for the head, the workers and the job's submitter. From the repository's root:
#   docker build -f infra/Dockerfile -t noisyor:cpu .
#   docker build -f infra/Dockerfile -t noisyor:cuda --build-arg EXTRAS=tfds,cuda12 .
# JAX's wheels bring the CUDA libraries, so a GPU node needs only NVIDIA's driver and runtime.
FROM python:3.11-slim-bookworm

# KubeRay's probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=tfds
COPY . /source
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode \
        --constraints /source/constraints.txt "/source[${EXTRAS}]"

RUN useradd --create-home --uid 1000 ray
USER ray
WORKDIR /home/ray
COPY configs configs
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled: \
    MLFLOW_DISABLE_TELEMETRY=true

# A short run leaves the compiled CPU kernels in the image, which saves each new node that wait.
RUN noisyor demo --out warm-up --engine numba --set tracking.enabled=false \
        --set train.max_product_steps=1 --set train.variational_steps=1 \
    && rm -r warm-up
