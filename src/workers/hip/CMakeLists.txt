# The sources of gpu/ and cuda/ again, with the headers of include/ in the place of CUDA's.

gpuvet_hip_kernels(hip_kernels ../gpu/kernels/damage.cu ../gpu/kernels/gate.cu ../cuda/kernels/copy.cu
                   ../cuda/kernels/latency.cu ../cuda/kernels/memtest.cu ../cuda/kernels/stream.cu)

# They only queue work, so a batch costs no speed.
set(GPUVET_UNITY ON)
gpuvet_library(hip gpuvet_sdk gpuvet_hip_kernels)
target_sources(gpuvet_hip PRIVATE ../gpu/buffer.cpp ../gpu/check.cpp ../gpu/device.cpp ../gpu/pacing.cpp ../gpu/stream.cpp
                                  ../gpu/trial.cpp ../cuda/copy_engine.cpp ../cuda/memory_test.cpp)

set(benchmarks gpu_copy_bw gpu_memtest gpu_stream kernel_launch mem_bw)
list(TRANSFORM benchmarks REPLACE ".+" "../cuda/benchmarks/\\0.cpp")
gpuvet_worker(hip LINK gpuvet_hip BENCHMARKS ${benchmarks} NEEDS libamdhip64.so.${GPUVET_HIP_MAJOR}
              FOLDERS ${GPUVET_HIP_FOLDER} ${GPUVET_HIP_ON_DEMAND})
