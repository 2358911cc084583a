#include "launch/survey.hpp"

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/text.hpp"

namespace gpuvet::launch {
namespace {

std::vector<std::string> survey_arguments(SurveyScope scope) {
  std::vector<std::string> arguments;
  if (scope != SurveyScope::granted) arguments.emplace_back("--no-cuda");
  if (scope == SurveyScope::all_without_cuda) arguments.emplace_back("--all");
  return arguments;
}

}  // namespace

Survey::Survey(SurveyScope scope)
    : informant_("gpuvet-survey", survey_arguments(scope),
                 [this](const Json& line) { latest_ = machine::inventory_from_json(line); }) {}

bool Survey::is_over() const { return informant_.has_ended() || (latest_ && latest_->unfinished.empty()); }

machine::Inventory Survey::inventory() const {
  if (latest_) return *latest_;
  return {.node = host_name(), .unfinished = "starting gpuvet-survey, which " + informant_.ending()};
}

machine::Inventory survey(Seconds limit, Interrupts& interrupts, SurveyScope scope) {
  Survey running(scope);
  Informant::hear({&running.informant()}, limit, interrupts, [&] { return running.is_over(); });
  return running.inventory();
}

std::string why_no_gpu(const machine::Inventory& inventory) {
  if (!inventory.unfinished.empty()) return "the survey of the machine stopped while " + inventory.unfinished;
  std::vector<std::string> reasons;
  if (!inventory.driver.installed) {
    reasons.emplace_back(inventory.is_amd() ? "amdgpu is not loaded" : "no NVIDIA driver is installed");
  } else {
    for (const std::string& problem : {inventory.driver.nvml_problem, inventory.driver.cuda_problem}) {
      if (!problem.empty()) reasons.push_back(problem);
    }
  }
  if (!inventory.absent.empty()) {
    const machine::AbsentGpu& first = inventory.absent.front();
    const std::size_t more = inventory.absent.size() - 1;
    reasons.push_back(fmt::format("GPU {} cannot be used, since {}{}",
                                  first.pci_address.empty() ? first.uuid : first.pci_address, first.detail,
                                  more == 0 ? "" : fmt::format(" (nor can {} more)", more)));
  }
  return reasons.empty() ? "the driver shows none" : join(reasons, "; ");
}

}  // namespace gpuvet::launch
