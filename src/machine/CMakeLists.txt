gpuvet_library(machine gpuvet_protocol nvml_header PkgConfig::hwloc ${CMAKE_DL_LIBS})
gpuvet_program(gpuvet-survey FOLDER ${GPUVET_LIBEXEC} SOURCES survey_main.cpp LINK gpuvet_machine)
gpuvet_program(gpuvet-health FOLDER ${GPUVET_LIBEXEC} SOURCES health_main.cpp LINK gpuvet_machine)
