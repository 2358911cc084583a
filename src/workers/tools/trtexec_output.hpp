#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gpuvet::tools {

/// Milliseconds by "<gpu|host|end_to_end>_time_<mean|99>", from the sections of TensorRT 7 or the summary of later
/// releases. Throws UnknownOutput.
std::map<std::string, double> parse_trtexec(std::string_view output);

}  // namespace gpuvet::tools
