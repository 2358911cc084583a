gpuvet_library(cli gpuvet_fleet gpuvet_monitor gpuvet_page gpuvet_sheets gpuvet_info gpuvet_sweep gpuvet_milabench
               CLI11::CLI11)
gpuvet_program(gpuvet FOLDER bin SOURCES main.cpp LINK gpuvet_cli)
add_dependencies(gpuvet gpuvet-keeper gpuvet-rank gpuvet-usher gpuvet-askpass gpuvet-mig)
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
