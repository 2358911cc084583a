# Programs through which tests/models reach the parts of the torch worker.
function(gpuvet_probe name)
  add_executable(${name} ${name}.cpp)
  gpuvet_configure(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

gpuvet_probe(torch_probe gpuvet_engine gpuvet_objectives)
target_sources(torch_probe PRIVATE objective_probe.cpp)
gpuvet_uses_torch(torch_probe)

gpuvet_probe(ranks_probe gpuvet_collectives)
gpuvet_uses_torch(ranks_probe)

gpuvet_probe(procurement_probe gpuvet_procurement)
gpuvet_uses_torch(procurement_probe)

gpuvet_probe(data_probe gpuvet_data)

# Not linked to LibTorch, since it is also preloaded into programs that never call it.
add_library(faulty_operators MODULE faulty_operators.cpp)
target_include_directories(faulty_operators SYSTEM PRIVATE $<TARGET_PROPERTY:libtorch,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(faulty_operators PRIVATE NDEBUG)
target_link_options(faulty_operators PRIVATE LINKER:-z,lazy)
set_target_properties(faulty_operators PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(torch_probe faulty_operators)
