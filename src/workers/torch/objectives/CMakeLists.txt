# Each file here is a family of networks that bring their own loss and data.
gpuvet_torch_library(objectives gpuvet_models gpuvet_collectives)
gpuvet_registry(objectives Objective objectives)
