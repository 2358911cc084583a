# Every library is found here, and none is vendored. scripts/setup installs them.

set(GPUVET_DEPS ${PROJECT_SOURCE_DIR}/.deps CACHE PATH "Where scripts/setup unpacks what no system package offers")

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(EXPAT REQUIRED)
find_package(simdjson REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(xlsxwriter REQUIRED IMPORTED_TARGET xlsxwriter)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(fyaml REQUIRED IMPORTED_TARGET libfyaml)
# Built as a library by the distributions, whose flags say which of its features the header must declare.
pkg_search_module(httplib REQUIRED IMPORTED_TARGET cpp-httplib httplib)

set(GPUVET_HAS_CUDA OFF)
if(GPUVET_CUDA)
  include(Cuda)
endif()

# Only the header: the library comes with the driver and is loaded at run time.
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${GPUVET_DEPS}/nvml/include ${CUDAToolkit_INCLUDE_DIRS}
          PATH_SUFFIXES nvidia/cu13/include)
if(NOT NVML_INCLUDE_DIR)
  message(FATAL_ERROR "nvml.h was not found. Run scripts/setup, or set NVML_INCLUDE_DIR.")
endif()
add_library(nvml_header INTERFACE)
target_include_directories(nvml_header SYSTEM INTERFACE ${NVML_INCLUDE_DIR})
