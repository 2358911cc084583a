# cuDNN is no part of the toolkit, so it is loaded at run time. It loads cuBLASLt itself.
gpuvet_library(dnn gpuvet_calls)
gpuvet_worker(dnn LINK gpuvet_dnn NEEDS libcudnn.so.9 libcublasLt.so.${CUDAToolkit_VERSION_MAJOR})
