cmake_minimum_required(VERSION 3.22)
project(gpuvet VERSION 0.1.0 LANGUAGES C CXX)

option(GPUVET_TESTS "Build the tests" OFF)
option(GPUVET_WERROR "Treat warnings as errors" OFF)
option(GPUVET_UNITY "Compile a folder's sources in batches, which is far faster from scratch" ON)
option(GPUVET_CUDA "Build the GPU workers if a CUDA toolkit is found" ON)
set(GPUVET_HIP_TARGETS "" CACHE STRING "The AMD GPUs to build the hip worker for, such as gfx90a;gfx942")
option(GPUVET_ONNX "Build the onnx worker, which needs ONNX Runtime only when it runs" ON)
set(GPUVET_TORCH "" CACHE PATH "The torch wheel's folder; empty leaves the torch worker out")
set(GPUVET_CUDA_WORKER_FROM "" CACHE PATH "Another build tree, with an older toolkit, whose cuda worker is installed")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Settings)
include(Dependencies)
include(Hip)
include(Targets)

# In the order of the layers: each folder links only to those above it.
foreach(folder base protocol machine network suite results launch remote monitor judge partition report info fleet cli workers)
  add_subdirectory(src/${folder})
endforeach()

gpuvet_share(suites)
gpuvet_share(data)
gpuvet_share(python)
include(Install)

if(GPUVET_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
