# Small programs link a few of these files, and a batch would bring them the rest, with its libraries.
set(GPUVET_UNITY OFF)
gpuvet_library(launch gpuvet_results)
# That of the cuda worker.
set(cuda_major 12)
if(GPUVET_HAS_CUDA AND NOT GPUVET_CUDA_WORKER_FROM)
  set(cuda_major ${CUDAToolkit_VERSION_MAJOR})
endif()
set_source_files_properties(worker_loading.cpp PROPERTIES COMPILE_DEFINITIONS GPUVET_CUDA_MAJOR=${cuda_major})
gpuvet_program(gpuvet-keeper FOLDER ${GPUVET_LIBEXEC} SOURCES keeper_main.cpp LINK gpuvet_launch)
gpuvet_program(gpuvet-rank FOLDER ${GPUVET_LIBEXEC} SOURCES rank_main.cpp LINK gpuvet_launch)
