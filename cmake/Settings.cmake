# Compiler settings, and the one shape that the build tree and the installed tree share.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Only the workloads gain from optimisation, and their targets ask for more; the rest compiles a third faster so.
set(CMAKE_CXX_FLAGS_RELEASE "-O1")

add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wconversion;-Wno-missing-field-initializers>")
if(GPUVET_SANITIZE)
  # Unoptimised, since compiling takes far longer than the tests do.
  set(CMAKE_CXX_FLAGS_RELEASE "-O0")
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
  # These catch an index past the size of a string or vector, and an empty optional, which the sanitizers do not see.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # The other tree answers for warnings in the libraries. Clang's -Wconversion covers more than GCC's, and it objects
  # to libstdc++ 12's own stable_sort.
  add_compile_options("$<$<CXX_COMPILER_ID:Clang>:-Wno-sign-conversion;-Wno-deprecated-declarations>")
elseif(GPUVET_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()
# Each program keeps only the functions that it reaches, or it would carry every batch that it takes one from.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-ffunction-sections;-fdata-sections>")
add_link_options(LINKER:--as-needed LINKER:--gc-sections)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fpch-preprocess>"
                      "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()

set(GPUVET_LIB lib/gpuvet)
set(GPUVET_LIBEXEC libexec/gpuvet)
set(GPUVET_SHARE share/gpuvet)
