# Finds a CUDA toolkit and sets GPUVET_HAS_CUDA. Without one, the GPU workers are left out.

# pip has not run scripts/setup, which would have chosen the toolkit.
if(SKBUILD AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/lib/provide-nvcc OUTPUT_VARIABLE nvcc
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  if(nvcc STREQUAL off)
    return()
  endif()
  set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "")
endif()

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No CUDA toolkit: building without the GPU workers")
  # Forgotten, so that the next configuration looks again.
  unset(CMAKE_CUDA_COMPILER CACHE)
  return()
endif()

# Targets are spelled out below, because CMake before 3.25 does not know "90a".
set(CMAKE_CUDA_ARCHITECTURES OFF)
set(CMAKE_CUDA_STANDARD 17)
enable_language(CUDA)
find_package(CUDAToolkit 12.4 REQUIRED)
set(GPUVET_HAS_CUDA ON)

# Machine code runs on later GPUs of the same major version, so 80 also serves 86 and 89. Hopper's wgmma needs 90a.
set(architectures 75 80 90a)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND architectures 100 120)
endif()
foreach(architecture ${architectures})
  string(APPEND CMAKE_CUDA_FLAGS " -gencode=arch=compute_${architecture},code=sm_${architecture}")
endforeach()
# The driver compiles this for GPUs newer than the toolkit.
string(APPEND CMAKE_CUDA_FLAGS " -gencode=arch=compute_80,code=compute_80")
# Otherwise only PTX is compressed, and machine code is a quarter of the installed tree.
string(APPEND CMAKE_CUDA_FLAGS " -Xfatbin=-compress-all")
