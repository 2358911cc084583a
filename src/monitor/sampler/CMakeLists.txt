gpuvet_library(sampler gpuvet_monitor)
gpuvet_program(gpuvet-sampler FOLDER ${GPUVET_LIBEXEC} SOURCES main.cpp LINK gpuvet_sampler)
