find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(gpuvet_test_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
add_library(gpuvet_test_common INTERFACE)
target_link_libraries(gpuvet_test_common INTERFACE gpuvet_common GTest::gmock GTest::gtest_main rapidcheck)
target_include_directories(gpuvet_test_common INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(gpuvet_test_common INTERFACE GPUVET_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                        GPUVET_BUILD_DIR="${PROJECT_BINARY_DIR}")
# Optimising test bodies costs more time than it saves.
target_compile_options(gpuvet_test_common INTERFACE -O0)
target_link_libraries(gpuvet_test_precompiled PRIVATE gpuvet_test_common)
target_precompile_headers(gpuvet_test_precompiled PRIVATE <gmock/gmock.h> ${GPUVET_JSON_HEADER} <fmt/format.h>)
if(GPUVET_WERROR)
  target_compile_options(gpuvet_test_common INTERFACE -Werror)
endif()

add_subdirectory(fuzz EXCLUDE_FROM_ALL)

# These are built and run in the sanitized tree, and the others in the main one, so that no test is compiled twice.
set(core base compare fleet_verdict fuzz host judge launch links machine network outliers page partition protocol
         remote report results rules score sdk sharing suite tools weights)
add_custom_target(unit_tests)
find_program(addr2line addr2line REQUIRED)
# RapidCheck would otherwise draw a new seed for each run, and Clang comes without its own tool to name functions.
set(environment RC_PARAMS=seed=1 ASAN_OPTIONS=external_symbolizer_path=${addr2line}
                LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/fakes/leaks.txt)

# Each folder of unit/ tests the library of the same name, and builds tests/NAME_test.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/*)
foreach(folder ${folders})
  file(GLOB sources CONFIGURE_DEPENDS unit/${folder}/*.cpp)
  if(NOT sources OR NOT TARGET gpuvet_${folder})
    continue()
  endif()
  add_executable(${folder}_test ${sources})
  get_target_property(libraries gpuvet_${folder} LINK_LIBRARIES)
  if(libtorch IN_LIST libraries)
    gpuvet_configure(${folder}_test gpuvet_${folder} GTest::gtest_main)
    gpuvet_uses_torch(${folder}_test)
  else()
    target_link_libraries(${folder}_test PRIVATE gpuvet_${folder} gpuvet_test_common)
    target_precompile_headers(${folder}_test REUSE_FROM gpuvet_test_precompiled)
  endif()
  if(folder IN_LIST core)
    gpuvet_batch(${folder}_test)
  endif()
  if((GPUVET_SANITIZE AND folder IN_LIST core) OR NOT (GPUVET_SANITIZE OR folder IN_LIST core))
    add_dependencies(unit_tests ${folder}_test)
    add_test(NAME ${folder} COMMAND ${folder}_test)
    set_tests_properties(${folder} PROPERTIES ENVIRONMENT "${environment}")
  else()
    set_target_properties(${folder}_test PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()
add_dependencies(launch_test gpuvet-keeper)

add_subdirectory(example)
add_subdirectory(fakes)
if(TARGET gpuvet-torch)
  add_subdirectory(probe)
endif()
