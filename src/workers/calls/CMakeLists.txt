# The timed work is all in NVIDIA's libraries, so these may be compiled as a batch.
set(GPUVET_UNITY $CACHE{GPUVET_UNITY})
gpuvet_library(calls gpuvet_gpu)
