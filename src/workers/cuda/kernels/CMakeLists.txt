gpuvet_kernels(cuda_kernels)
# Ada runs Ampere's code elsewhere, which has no FP8.
set_source_files_properties(tile.cu PROPERTIES COMPILE_OPTIONS -gencode=arch=compute_89,code=sm_89)
