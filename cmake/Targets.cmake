# The few kinds of target that the tree has. Sources are globbed, so that adding one takes no other edit.

# The JSON header dominates compile times, so every target shares one precompiled copy.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
add_library(gpuvet_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
add_library(gpuvet_common INTERFACE)
target_include_directories(gpuvet_common INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(gpuvet_common INTERFACE fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
target_link_libraries(gpuvet_precompiled PRIVATE gpuvet_common)
set(headers <fmt/format.h> <chrono> <filesystem> <optional> <variant> <algorithm> <map> <set> <span>)
list(TRANSFORM headers REPLACE "<(.*)>" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
set(GPUVET_JSON_HEADER ${PROJECT_SOURCE_DIR}/cmake/json_without_literals.hpp)
target_precompile_headers(gpuvet_precompiled PRIVATE $<$<COMPILE_LANGUAGE:CXX>:${GPUVET_JSON_HEADER}> ${headers})

function(gpuvet_configure target)
  target_link_libraries(${target} PUBLIC gpuvet_common ${ARGN})
  target_precompile_headers(${target} REUSE_FROM gpuvet_precompiled)
endfunction()

# Most of a file's time goes to templates that its neighbours instantiate too.
function(gpuvet_batch target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${GPUVET_UNITY} UNITY_BUILD_BATCH_SIZE 12)
  if(GPUVET_UNITY)
    # GCC takes an included source for a header.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
endfunction()

# gpuvet_library(NAME libraries...): gpuvet_NAME, from this folder's sources less any *main.cpp.
function(gpuvet_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  add_library(gpuvet_${name} STATIC ${sources} ${PROJECT_BINARY_DIR}/precompiled.cpp)
  gpuvet_configure(gpuvet_${name} ${ARGN})
  # Nothing in that tree is timed or installed, so no folder has a reason to keep its files apart.
  if(GPUVET_SANITIZE)
    set(GPUVET_UNITY $CACHE{GPUVET_UNITY})
  endif()
  gpuvet_batch(gpuvet_${name})
endfunction()

# gpuvet_optimise(files...): those of a library that go over millions of values.
function(gpuvet_optimise)
  if(GPUVET_SANITIZE)
    set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  else()
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
  endif()
endfunction()

# gpuvet_kernels(NAME): gpuvet_NAME, from this folder's CUDA sources.
function(gpuvet_kernels name)
  file(GLOB sources CONFIGURE_DEPENDS *.cu)
  add_library(gpuvet_${name} STATIC ${sources})
  target_include_directories(gpuvet_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(gpuvet_${name} PUBLIC CUDA::cudart_static)
endfunction()

# Everything but the tests and the programs that are built ON_DEMAND, by their own name.
add_custom_target(programs)

# gpuvet_program(NAME FOLDER folder SOURCES files... LINK libraries... [ON_DEMAND bool]): an installed executable.
function(gpuvet_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER;ON_DEMAND" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  gpuvet_configure(${name} ${arg_LINK})
  if(NOT arg_ON_DEMAND)
    add_dependencies(programs ${name})
  endif()
  file(RELATIVE_PATH libraries /${arg_FOLDER} /${GPUVET_LIB})
  # A separate build-time path would be padded with empty entries, and those make the loader search the working folder.
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${arg_FOLDER}
                                           INSTALL_RPATH $ORIGIN/${libraries} BUILD_WITH_INSTALL_RPATH ON)
  # RPATH also serves the libraries' own dependencies, which the newer RUNPATH does not.
  target_link_options(${name} PRIVATE LINKER:--disable-new-dtags)
  add_custom_command(TARGET ${name} POST_BUILD VERBATIM COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:${name}> -P
                                                                ${PROJECT_BINARY_DIR}/link_libraries.cmake)
  install(TARGETS ${name} RUNTIME DESTINATION ${arg_FOLDER})
endfunction()

# gpuvet_worker_sources(NAME VARIABLE [NEEDS, SETS and BENCHMARKS as below]): its benchmarks, and a main that lists them.
function(gpuvet_worker_sources name variable)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "NEEDS;SETS;BENCHMARKS")
  file(GLOB sources CONFIGURE_DEPENDS benchmarks/*.cpp)
  list(APPEND sources ${arg_BENCHMARKS})
  set(declarations "")
  set(calls "")
  foreach(source ${sources})
    get_filename_component(benchmark ${source} NAME_WE)
    if(benchmark IN_LIST arg_SETS)
      string(APPEND declarations "std::vector<sdk::Benchmark> ${benchmark}();\n")
      string(APPEND calls "  for (auto& one : gpuvet::benchmarks::${benchmark}()) all.push_back(std::move(one));\n")
    else()
      string(APPEND declarations "sdk::Benchmark ${benchmark}();\n")
      string(APPEND calls "  all.push_back(gpuvet::benchmarks::${benchmark}());\n")
    endif()
  endforeach()
  list(TRANSFORM arg_NEEDS REPLACE ".+" "\"\\0\"")
  list(JOIN arg_NEEDS ", " libraries)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/worker_main.cpp.in main.cpp @ONLY)
  set(${variable} ${CMAKE_CURRENT_BINARY_DIR}/main.cpp ${sources} PARENT_SCOPE)
endfunction()

# gpuvet_worker(NAME LINK libraries... [NEEDS sonames...] [SETS names...] [FOLDERS folders...]): gpuvet-NAME with every
# file of benchmarks/, and its catalogue NAME.json. The files named by SETS each give several benchmarks. FOLDERS hold
# the libraries that the toolkit lacks. BENCHMARKS are files of another folder. ON_DEMAND is as above.
function(gpuvet_worker name)
  cmake_parse_arguments(PARSE_ARGV 1 arg ON_DEMAND "" "LINK;NEEDS;SETS;FOLDERS;BENCHMARKS")
  gpuvet_worker_sources(${name} sources NEEDS ${arg_NEEDS} SETS ${arg_SETS} BENCHMARKS ${arg_BENCHMARKS})
  gpuvet_program(gpuvet-${name} FOLDER ${GPUVET_LIBEXEC} ON_DEMAND ${arg_ON_DEMAND}
                 SOURCES ${sources} LINK gpuvet_sdk ${arg_LINK})
  set(catalogue ${PROJECT_BINARY_DIR}/${GPUVET_LIBEXEC}/${name}.json)
  string(JOIN ":" folders ${arg_FOLDERS} ${CUDAToolkit_LIBRARY_DIR} $ENV{LD_LIBRARY_PATH})
  add_custom_command(TARGET gpuvet-${name} POST_BUILD BYPRODUCTS ${catalogue}
                     COMMAND env LD_LIBRARY_PATH=${folders} $<TARGET_FILE:gpuvet-${name}> catalogue > ${catalogue})
  install(FILES ${catalogue} DESTINATION ${GPUVET_LIBEXEC})
endfunction()

# gpuvet_absent_worker(NAME): only the committed NAME/catalogue.json, so that a build without the worker still knows
# its benchmarks. scripts/update-catalogues writes that file.
function(gpuvet_absent_worker name)
  set(folder ${PROJECT_BINARY_DIR}/${GPUVET_LIBEXEC})
  # An earlier build's program would go stale here, and keep a later build from writing its own catalogue.
  file(REMOVE ${folder}/gpuvet-${name})
  configure_file(${name}/catalogue.json ${folder}/${name}.json COPYONLY)
  install(FILES ${folder}/${name}.json DESTINATION ${GPUVET_LIBEXEC})
endfunction()

# gpuvet_share(FOLDER): a top-level folder's files, under share/gpuvet/ in both trees.
function(gpuvet_share folder)
  file(GLOB files LIST_DIRECTORIES false CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
       ${PROJECT_SOURCE_DIR}/${folder}/*)
  foreach(file ${files})
    configure_file(${PROJECT_SOURCE_DIR}/${file} ${PROJECT_BINARY_DIR}/${GPUVET_SHARE}/${file} COPYONLY)
  endforeach()
  install(FILES ${files} DESTINATION ${GPUVET_SHARE}/${folder})
endfunction()
