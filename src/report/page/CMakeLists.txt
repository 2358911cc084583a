gpuvet_library(page gpuvet_report)
target_link_libraries(gpuvet_page PRIVATE simdjson::simdjson)
# A day's monitor has millions of values, and so has a fleet.
gpuvet_optimise(monitor_rows.cpp packed_values.cpp)

# The styles and the scripts are each joined in the order of their names.
file(GLOB assets CONFIGURE_DEPENDS assets/*.html assets/*.css assets/*.js)
add_custom_command(OUTPUT assets.cpp DEPENDS ${assets} embed.cmake
                   COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/assets -DOUTPUT=assets.cpp
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)
target_sources(gpuvet_page PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
