# Free of LibTorch and CUDA. Only the torch worker and the tests link it.
gpuvet_library(serving gpuvet_machine)
target_link_libraries(gpuvet_serving PRIVATE PkgConfig::httplib)
# The HTTP library's own definitions do not fit the precompiled header.
set_target_properties(gpuvet_serving PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
