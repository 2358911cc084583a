gpuvet_library(tools gpuvet_host gpuvet_ranks gpuvet_network)
target_link_libraries(gpuvet_tools PRIVATE PkgConfig::pcre2)

gpuvet_worker(tools LINK gpuvet_tools SETS containers directx megatron gpcnet)
