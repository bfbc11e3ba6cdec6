# docker build -f cluster/Dockerfile -t REGISTRY/viewseek .
# The devel image, because vLLM compiles kernels at run time.
FROM nvidia/cuda:13.0.1-devel-ubuntu24.04

# EGL for the renderer, with Mesa for nodes that have no GPU; Java for METEOR; the rest for Ray's launcher and probes.
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        python3-dev python3-venv libegl1 libgl1 libegl-mesa0 libgl1-mesa-dri libx11-6 libgomp1 \
        default-jre-headless openssh-client rsync wget ca-certificates \
    && rm -rf /var/lib/apt/lists/*

# Without `graphics` and the vendor file, EGL finds no NVIDIA device and the renderer falls back to the CPU.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics
RUN echo '{"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0"}}' \
    > /usr/share/glvnd/egl_vendor.d/10_nvidia.json

WORKDIR /opt/viewseek
ENV PATH=/opt/viewseek/.venv/bin:$PATH
COPY pyproject.toml uv.lock ./
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv \
    && /opt/uv/bin/uv sync --locked --no-cache --no-dev --all-extras --no-install-project
COPY . .
RUN /opt/uv/bin/uv sync --locked --no-cache --no-dev --all-extras

# `ray job stop` otherwise kills a job after 3 s, before its calls in flight are stored.
ENV RAY_JOB_STOP_WAIT_TIME_S=30 RAY_USAGE_STATS_ENABLED=0 VLLM_NO_USAGE_STATS=1
