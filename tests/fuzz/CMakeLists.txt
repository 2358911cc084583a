gpuvet_library(fuzz gpuvet_rules gpuvet_launch gpuvet_rocm)
target_include_directories(gpuvet_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)

if(GPUVET_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # What guides libFuzzer. Only these pay for it, so the unit tests can share their object files.
  foreach(library base protocol network suite rules host tools rocm)
    target_compile_options(gpuvet_${library} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  endforeach()
  add_executable(fuzzer ${PROJECT_BINARY_DIR}/precompiled.cpp)
  target_link_libraries(fuzzer PRIVATE gpuvet_fuzz)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
