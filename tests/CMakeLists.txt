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

# Each folder of unit/ tests the library of the same name, and builds tests/NAME_test.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/*)
foreach(folder ${folders})
  file(GLOB sources CONFIGURE_DEPENDS unit/${folder}/*.cpp)
  if(sources AND TARGET gpuvet_${folder})
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test PRIVATE gpuvet_${folder} gpuvet_test_common)
    target_precompile_headers(${folder}_test REUSE_FROM gpuvet_test_precompiled)
    add_test(NAME ${folder} COMMAND ${folder}_test)
  endif()
endforeach()

add_subdirectory(fakes)
