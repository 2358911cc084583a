gpuvet_library(info gpuvet_launch EXPAT::EXPAT)
gpuvet_program(gpuvet-info FOLDER ${GPUVET_LIBEXEC} SOURCES info_main.cpp LINK gpuvet_info)
