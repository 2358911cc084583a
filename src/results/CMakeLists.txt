gpuvet_library(results gpuvet_network)
target_link_libraries(gpuvet_results PRIVATE simdjson::simdjson)
# A fleet's results run to gigabytes.
gpuvet_optimise(fleet_builder.cpp)
