# Stand-ins for the driver's libraries. Each has a folder of its own, so that LD_LIBRARY_PATH can offer any of them.

file(GLOB sources CONFIGURE_DEPENDS fake_nvml*.cpp)
add_library(fake_nvml_objects OBJECT ${sources})
set_target_properties(fake_nvml_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(fake_nvml_objects PRIVATE nvml_header nlohmann_json::nlohmann_json)
gpuvet_batch(fake_nvml_objects)
add_custom_target(fakes)

function(gpuvet_fake folder library)
  add_library(fake_${folder} SHARED ${ARGN})
  target_link_libraries(fake_${folder} PRIVATE nlohmann_json::nlohmann_json)
  set_target_properties(fake_${folder} PROPERTIES OUTPUT_NAME ${library} SOVERSION 1 LINKER_LANGUAGE CXX
                                                  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  add_dependencies(fakes fake_${folder})
endfunction()

gpuvet_fake(cuda cuda fake_cuda.cpp)
gpuvet_fake(nvml nvidia-ml $<TARGET_OBJECTS:fake_nvml_objects>)
gpuvet_fake(old_nvml nvidia-ml $<TARGET_OBJECTS:fake_nvml_objects>)
target_link_options(fake_old_nvml PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/old_nvml.map)

add_dependencies(machine_test fake_nvml)
add_dependencies(sdk_test fake_nvml)

# gpuvet with a fleet of any size within it.
add_executable(gpuvet_simulated simulated_links.cpp ${PROJECT_SOURCE_DIR}/src/cli/main.cpp)
gpuvet_configure(gpuvet_simulated gpuvet_cli)
set_target_properties(gpuvet_simulated PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# The load generator against a backend of fixed delay, for bench/serving.py.
add_executable(serving_stand_in serving_stand_in.cpp)
gpuvet_configure(serving_stand_in gpuvet_serving)
set_target_properties(serving_stand_in PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
