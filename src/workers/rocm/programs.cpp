#include "workers/rocm/programs.hpp"

#include <unistd.h>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "machine/amd_cards.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::rocm {

fs::path find_program(const sdk::Job& job, const std::string& name, std::string_view source) {
  try {
    return tools::find_tool(job, name, source);
  } catch (const sdk::JobError&) {
    fs::path installed = fs::path(environment_variable("ROCM_PATH").value_or("/opt/rocm")) / "bin" / name;
    if (job.find<std::string>("bin_dir") || ::access(installed.c_str(), X_OK) != 0) throw;
    return installed;
  }
}

int chosen_ordinal(sdk::Job& job) {
  const auto name = job.find<std::string>("device");
  std::vector<std::string> valid;
  for (const auto& [card, node] : machine::visible_amd_gpus()) {
    const int ordinal = node.ordinal.value_or(0);
    if (!name || parse_integer(*name) == ordinal || lower_case(*name) == lower_case(node.uuid)) {
      job.watch(node.uuid);
      return ordinal;
    }
    valid.push_back(parse_integer(*name) ? std::to_string(ordinal) : node.uuid);
  }
  throw sdk::JobError(return_code::device_not_found,
                      valid.empty() ? "this job can see no AMD GPU; check ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES"
                                    : unknown_name("device", name.value_or(""), valid));
}

}  // namespace gpuvet::rocm
