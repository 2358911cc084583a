# What makes both trees movable: where their programs look for shared libraries, and which ones travel with them.

set(GPUVET_DOC share/doc/gpuvet)

# The small libraries come along. The C and C++ run-times must be the target machine's own, and the large numerical
# libraries are found at run time.
set(left_out
    "^ld-linux"
    "^lib(c|m|mvec|dl|rt|pthread|util|resolv)\\.so"
    "^lib(cuda|cublas|cudnn|cupti|nccl|nv|openblas|torch|c10)"
    "^libamdhip64"
    "^libmpi")
# A release is for machines whose C++ run-time is older than its compiler.
if(NOT GPUVET_RELEASE_LICENSES)
  list(APPEND left_out "^lib(stdc\\+\\+|gcc_s)\\.so")
endif()
configure_file(${CMAKE_CURRENT_LIST_DIR}/bundle_libraries.cmake.in bundle_libraries.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/bundle_libraries.cmake)
install(FILES LICENSE DESTINATION ${GPUVET_DOC})
configure_file(${CMAKE_CURRENT_LIST_DIR}/link_libraries.cmake.in link_libraries.cmake @ONLY)

# Tells the supervisor where the toolkit's libraries are. It names a folder of this machine, so it is not installed.
set(folders "")
if(GPUVET_HAS_CUDA)
  set(folders "${CUDAToolkit_LIBRARY_DIR}\n")
endif()
if(TARGET gpuvet-torch)
  string(APPEND folders "${GPUVET_TORCH}/lib\n")
endif()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${GPUVET_LIBEXEC}/library-folders.txt CONTENT "${folders}" @ONLY)
