# LibTorch from the wheel whose `torch` folder is GPUVET_TORCH. The wheel's own CMake package wants a whole CUDA toolkit
# and changes the compiler's flags for every target, so it is not used.

file(STRINGS ${GPUVET_TORCH}/version.py release REGEX "^__version__")
if(NOT release MATCHES "'2\\.11\\.")
  message(FATAL_ERROR "GPUVET_TORCH must be the folder of torch 2.11, and ${GPUVET_TORCH} has ${release}")
endif()

# The wheel also has headers of fmt and protobuf, which must not hide the system's.
set(include ${PROJECT_BINARY_DIR}/libtorch-include)
file(MAKE_DIRECTORY ${include})
foreach(folder ATen c10 caffe2 torch)
  file(CREATE_LINK ${GPUVET_TORCH}/include/${folder} ${include}/${folder} SYMBOLIC)
endforeach()
get_filename_component(GPUVET_TORCH_NVIDIA ${GPUVET_TORCH}/../nvidia ABSOLUTE)

add_library(libtorch INTERFACE)
if(GPUVET_TORCH_IS_ROCM)
  # ROCm's wheel keeps the names in c10::cuda and at::cuda, and has only renamed their headers.
  set(renamed ${PROJECT_BINARY_DIR}/libtorch-as-cuda)
  file(GLOB headers RELATIVE ${include} ${include}/c10/hip/HIP*.h ${include}/ATen/hip/HIP*.h)
  foreach(header ${headers})
    string(REPLACE hip/HIP cuda/CUDA name ${header})
    file(CONFIGURE OUTPUT ${renamed}/${name} CONTENT "#include <cuda_runtime_api.h>\n#include <${header}>\n")
  endforeach()
  target_include_directories(libtorch SYSTEM INTERFACE ${renamed} ${include} ${include}/torch/csrc/api/include)
  target_compile_definitions(libtorch INTERFACE USE_ROCM=1 __HIP_PLATFORM_AMD__=1)
  target_link_libraries(libtorch INTERFACE hip_as_cuda)
  set(GPUVET_TORCH_PLATFORM hip)
  set(GPUVET_TORCH_GPU gpuvet_hip)
else()
  target_include_directories(libtorch SYSTEM INTERFACE ${include} ${include}/torch/csrc/api/include
                             ${CUDAToolkit_INCLUDE_DIRS} ${GPUVET_TORCH_NVIDIA}/cu13/include
                             ${GPUVET_TORCH_NVIDIA}/nccl/include)
  set(GPUVET_TORCH_PLATFORM cuda)
  set(GPUVET_TORCH_GPU gpuvet_gpu)
endif()
# Some of its classes have another layout without this.
target_compile_definitions(libtorch INTERFACE NDEBUG)
# Its checks record their file, and the installed tree must not name this machine's folders.
target_compile_options(libtorch INTERFACE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/= -fmacro-prefix-map=${include}/=)
target_link_directories(libtorch INTERFACE ${GPUVET_TORCH}/lib)
# Loading torch_cuda is what registers the GPU's operators, so it is needed even where no symbol of it is.
target_link_libraries(libtorch INTERFACE -Wl,--push-state,--no-as-needed,-ltorch_${GPUVET_TORCH_PLATFORM},--pop-state
                      torch_cpu c10_${GPUVET_TORCH_PLATFORM} c10)
# Our static CUDA runtime must not stand in for LibTorch's. Other symbols stay visible, as its headers keep state in them.
target_link_options(libtorch INTERFACE LINKER:--exclude-libs,libcudart_static.a LINKER:--allow-shlib-undefined)

add_library(gpuvet_torch_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(gpuvet_torch_precompiled PRIVATE gpuvet_common libtorch)
target_precompile_headers(gpuvet_torch_precompiled PRIVATE ${GPUVET_JSON_HEADER} <fmt/format.h> <filesystem> <map> <span>
                          ${PROJECT_SOURCE_DIR}/src/workers/torch/core/aten.hpp)

function(gpuvet_uses_torch target)
  target_link_libraries(${target} PUBLIC libtorch)
  set_target_properties(${target} PROPERTIES PRECOMPILE_HEADERS_REUSE_FROM gpuvet_torch_precompiled)
  add_dependencies(${target} gpuvet_torch_precompiled)
endfunction()

# As gpuvet_library, for sources that use LibTorch.
function(gpuvet_torch_library name)
  gpuvet_library(${name} ${ARGN})
  gpuvet_uses_torch(gpuvet_${name})
endfunction()
