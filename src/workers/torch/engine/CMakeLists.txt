gpuvet_torch_library(engine gpuvet_collectives ${GPUVET_TORCH_GPU})
