# gpuvet from the wheel that scripts/release leaves in dist/. See docs/installing.md.
ARG BASE=debian:12-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates fio libopenblas0-pthread openmpi-bin openssh-client \
        perftest python3-venv \
    && rm -rf /var/lib/apt/lists/*

# The wheel's extras, with commas between them.
ARG EXTRAS=torch
COPY dist/gpuvet-*.whl /tmp/wheel/
RUN python3 -m venv /opt/gpuvet \
    && /opt/gpuvet/bin/pip install --no-cache-dir "$(echo /tmp/wheel/*.whl)${EXTRAS:+[$EXTRAS]}" \
    && rm -r /tmp/wheel

# The container toolkit mounts CUDA's driver for the first, and NVML for the second.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility PATH=/opt/gpuvet/bin:$PATH
WORKDIR /work
ENTRYPOINT ["gpuvet"]
CMD ["check"]
