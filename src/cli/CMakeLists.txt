gpuvet_library(cli gpuvet_fleet gpuvet_monitor gpuvet_page gpuvet_sheets gpuvet_info gpuvet_sweep gpuvet_milabench
               CLI11::CLI11)
gpuvet_program(gpuvet FOLDER bin SOURCES main.cpp LINK gpuvet_cli)
add_dependencies(gpuvet gpuvet-keeper gpuvet-rank gpuvet-usher gpuvet-askpass gpuvet-mig)
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

# share_file(SOURCE PATH): under share/ in both trees, where the shells look beside a prefix's bin/.
function(share_file source path)
  configure_file(${source} ${PROJECT_BINARY_DIR}/share/${path} COPYONLY)
  get_filename_component(folder ${path} DIRECTORY)
  install(FILES ${PROJECT_BINARY_DIR}/share/${path} DESTINATION share/${folder})
endfunction()
share_file(shells/completion.sh bash-completion/completions/gpuvet)
share_file(shells/completion.zsh zsh/site-functions/_gpuvet)
share_file(shells/completion.fish fish/vendor_completions.d/gpuvet.fish)

set(manual ${PROJECT_BINARY_DIR}/share/man/man1/gpuvet.1)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/man/man1)
add_custom_command(TARGET gpuvet POST_BUILD BYPRODUCTS ${manual}
                   COMMAND env LD_LIBRARY_PATH=$ENV{LD_LIBRARY_PATH} $<TARGET_FILE:gpuvet> __manual > ${manual})
install(FILES ${manual} DESTINATION share/man/man1)
