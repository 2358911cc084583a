gpuvet_library(cli gpuvet_suite gpuvet_launch gpuvet_report CLI11::CLI11)
