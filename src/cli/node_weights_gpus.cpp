#include "cli/node_weights_gpus.hpp"

#include <algorithm>

#include "base/environment.hpp"
#include "cli/saved_verdicts.hpp"
#include "cli/session.hpp"
#include "judge/weights/weights.hpp"
#include "launch/survey.hpp"
#include "machine/health_history.hpp"

namespace gpuvet::cli {
namespace {

constexpr const char* order_group = "order";
constexpr const char* wrong_answer_key = "wrong answer";

/// Null if too little is known to tell when the order has changed.
Json key_of(const machine::Inventory& all) {
  const std::string boot = machine::read_boot_id();
  if (boot.empty() || !all.driver.nvml_problem.empty()) return nullptr;
  Json key{{"boot", boot}, {"driver", all.driver.version}, {"gpus", Json::array()}, {"absent", Json::array()}};
  for (const char* variable : {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_MPS_PIPE_DIRECTORY"}) {
    key[variable] = json_or_null(environment_variable(variable));
  }
  for (const machine::Gpu& gpu : all.gpus) key["gpus"].push_back(gpu.uuid);
  for (const machine::AbsentGpu& gpu : all.absent) key["absent"].push_back(gpu.pci_address + " " + gpu.detail);
  return key;
}

std::optional<machine::Inventory> in_order(const machine::Inventory& all, const Json& uuids) {
  machine::Inventory inventory = all;
  inventory.gpus.clear();
  // Those that are not granted are no concern of ours, and the order is kept only if no others were absent.
  inventory.absent.clear();
  inventory.driver.cuda_problem.clear();
  inventory.driver.lacks_cuda_library = false;
  for (const Json& uuid : uuids) {
    const machine::Gpu* gpu = uuid.is_string() ? all.find_gpu(uuid.get<std::string>()) : nullptr;
    if (gpu == nullptr) return std::nullopt;
    inventory.gpus.push_back(*gpu);
  }
  return inventory.gpus.empty() ? std::nullopt : std::optional(inventory);
}

void require_whole(const machine::Inventory& inventory, launch::Interrupts& interrupts) {
  if (const auto signal = interrupts.signal()) throw Interrupted(*signal);
  if (!inventory.unfinished.empty()) throw std::runtime_error(launch::why_no_gpu(inventory));
}

}  // namespace

machine::Inventory gpus_in_cuda_order(WeightsCache& cache, bool asks_cuda, Seconds limit,
                                      launch::Interrupts& interrupts) {
  // An index in CUDA_VISIBLE_DEVICES need not be NVML's.
  const machine::Inventory all = launch::survey(limit, interrupts, launch::SurveyScope::all_without_cuda);
  require_whole(all, interrupts);
  const Json key = key_of(all);
  if (const auto kept = asks_cuda || key.is_null() ? std::nullopt : cache.find(order_group, key)) {
    if (auto inventory = in_order(all, kept->value)) return *inventory;
  }

  machine::Inventory inventory = launch::survey(limit, interrupts);
  require_whole(inventory, interrupts);
  const bool is_sound = inventory.driver.cuda_problem.empty() && !inventory.gpus.empty() &&
                        std::ranges::all_of(inventory.absent, [](const machine::AbsentGpu& gpu) {
                          return gpu.state == machine::GpuState::withheld || gpu.state == machine::GpuState::vfio;
                        });
  Json uuids = Json::array();
  for (const machine::Gpu& gpu : inventory.gpus) uuids.push_back(gpu.uuid);
  if (!key.is_null()) cache.keep(order_group, key, is_sound ? uuids : Json::array());
  if (inventory.gpus.empty()) throw std::runtime_error("there is no GPU to weigh: " + launch::why_no_gpu(inventory));
  return inventory;
}

std::vector<judge::Finding> earlier_faults(const WeightsCache& cache, const std::string& uuid) {
  std::vector<judge::Finding> faults;
  std::set<std::string> codes;
  for (const report::DatedVerdict& dated : saved_verdicts()) {
    for (const judge::Finding& finding : dated.verdict.findings) {
      if (finding.status != judge::Status::fail || finding.device != uuid || !codes.insert(finding.code).second)
        continue;
      faults.push_back(weights::earlier_failure(finding.code, "the last gpuvet " + dated.command));
    }
  }
  if (cache.find(uuid, wrong_answer_key)) {
    faults.push_back(weights::earlier_failure("wrong-answer", "an earlier gpuvet node weights"));
    faults.back().action = "Run gpuvet check. If it passes, measure again with --refresh.";
  }
  return faults;
}

void remember_wrong_answer(WeightsCache& cache, const std::string& uuid) { cache.keep(uuid, wrong_answer_key, true); }

}  // namespace gpuvet::cli
