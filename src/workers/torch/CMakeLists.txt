include(LibTorch)

# Defines all_FOLDER(), which joins the lists of TYPE that the folder's files define in the namespace SPACE.
function(gpuvet_registry folder type space)
  file(GLOB families CONFIGURE_DEPENDS *.cpp)
  set(declarations "")
  set(calls "")
  foreach(source ${families})
    get_filename_component(family ${source} NAME_WE)
    string(APPEND declarations "std::vector<${type}> ${family}();\n")
    string(APPEND calls "${space}::${family}(), ")
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/registry.cpp.in registry.cpp @ONLY)
  target_sources(gpuvet_${folder} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/registry.cpp)
endfunction()

foreach(folder kernels core layers models collectives objectives engine data epochs cases generation micro tenants
               procurement)
  add_subdirectory(${folder})
endforeach()

gpuvet_worker(torch LINK gpuvet_cases gpuvet_models gpuvet_generation gpuvet_micro gpuvet_tenants gpuvet_procurement
              NEEDS libtorch_${GPUVET_TORCH_PLATFORM}.so SETS milabench models tenants
              FOLDERS ${GPUVET_TORCH}/lib ON_DEMAND)
gpuvet_uses_torch(gpuvet-torch)
