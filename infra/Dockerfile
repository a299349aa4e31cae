# One image for the head, the workers and the job's submitter. From the repository's root:
#   docker build -f infra/Dockerfile -t noisyor:cpu .
#   docker build -f infra/Dockerfile -t noisyor:cuda --build-arg EXTRAS=tfds,cuda12 .
# JAX's wheels bring the CUDA libraries, so a GPU node needs only NVIDIA's driver and runtime.
FROM python:3.11-slim-bookworm

# KubeRay's probes call wget, and Ray's launcher calls rsync and ssh.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client rsync wget \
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

# Numba's cache is keyed on the CPU's model. With a level named instead, the kernels that a short
# run compiles here serve every node. For other processors: --build-arg CPU=generic
ARG CPU=x86-64-v3
ENV NUMBA_CPU_NAME=${CPU} NUMBA_CPU_FEATURES=
RUN noisyor run /source/docs/method.md --out warm-up --engine numba --set data.format=lines \
        --set tracking.enabled=false \
    && rm -r warm-up
