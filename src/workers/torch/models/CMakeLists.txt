# Each file here is a family of models. What several share is in parts/.
file(GLOB parts CONFIGURE_DEPENDS parts/*.cpp)
gpuvet_torch_library(models gpuvet_layers)
target_sources(gpuvet_models PRIVATE ${parts})
gpuvet_registry(models Model families)
