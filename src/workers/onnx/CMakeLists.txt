# The timed work is all in ONNX Runtime, so these may be compiled as a batch.
set(GPUVET_UNITY $CACHE{GPUVET_UNITY})
gpuvet_library(onnx gpuvet_tools)
gpuvet_worker(onnx LINK gpuvet_onnx NEEDS libonnxruntime.so.1)
