# Finds HIP and sets GPUVET_HAS_HIP, if GPUVET_HIP_TARGETS names any GPU or the tests want their compile check.
# CMake's own HIP language misses Debian's packages, so hipcc is called as a command.

if(GPUVET_TORCH AND EXISTS ${GPUVET_TORCH}/lib/libtorch_hip.so)
  set(GPUVET_TORCH_IS_ROCM ON)
  if(NOT GPUVET_HIP_TARGETS)
    message(FATAL_ERROR "GPUVET_TORCH is a wheel for ROCm, so GPUVET_HIP_TARGETS must name the GPUs, such as gfx942")
  endif()
endif()

set(hints $ENV{ROCM_PATH} /opt/rocm)
if(GPUVET_HIP_TARGETS)
  find_program(GPUVET_HIPCC hipcc HINTS ${hints} PATH_SUFFIXES bin REQUIRED)
elseif(GPUVET_TESTS)
  find_program(GPUVET_HIPCC hipcc HINTS ${hints} PATH_SUFFIXES bin)
  set(GPUVET_HIP_TARGETS gfx90a)
  set(GPUVET_HIP_ON_DEMAND ON_DEMAND)
endif()
if(NOT GPUVET_HIP_TARGETS OR NOT GPUVET_HIPCC)
  return()
endif()

find_path(GPUVET_HIP_INCLUDE hip/hip_version.h HINTS ${hints} PATH_SUFFIXES include REQUIRED)
find_library(GPUVET_HIP_LIBRARY amdhip64 HINTS ${hints} PATH_SUFFIXES lib REQUIRED)
get_filename_component(GPUVET_HIP_FOLDER ${GPUVET_HIP_LIBRARY} DIRECTORY)
file(STRINGS ${GPUVET_HIP_INCLUDE}/hip/hip_version.h major REGEX "define HIP_VERSION_MAJOR")
string(REGEX MATCH "[0-9]+" GPUVET_HIP_MAJOR "${major}")
set(GPUVET_HIP_AS_CUDA ${PROJECT_SOURCE_DIR}/src/workers/hip/include)
set(GPUVET_HAS_HIP ON)

add_library(hip_as_cuda INTERFACE)
target_include_directories(hip_as_cuda SYSTEM INTERFACE ${GPUVET_HIP_AS_CUDA} ${GPUVET_HIP_INCLUDE})
target_link_libraries(hip_as_cuda INTERFACE ${GPUVET_HIP_LIBRARY})
# HIP objects to any status that is ignored, even that of freeing memory.
target_compile_options(hip_as_cuda INTERFACE -Wno-unused-result)

# gpuvet_hip_kernels(NAME sources...): gpuvet_NAME, from CUDA sources.
function(gpuvet_hip_kernels name)
  list(TRANSFORM GPUVET_HIP_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE targets)
  set(objects "")
  foreach(source ${ARGN})
    get_filename_component(source ${source} ABSOLUTE)
    get_filename_component(stem ${source} NAME_WE)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${stem}.hip.o)
    add_custom_command(
      OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d VERBATIM
      COMMAND ${GPUVET_HIPCC} ${targets} -std=c++17 -O3 -fPIC -I${PROJECT_SOURCE_DIR}/src -I${GPUVET_HIP_AS_CUDA}
              -include cuda_runtime.h -MD -MF ${object}.d -c ${source} -o ${object})
    list(APPEND objects ${object})
  endforeach()
  add_library(gpuvet_${name} STATIC ${objects})
  set_target_properties(gpuvet_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(gpuvet_${name} PUBLIC hip_as_cuda)
endfunction()
