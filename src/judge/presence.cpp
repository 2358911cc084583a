#include "judge/presence.hpp"

#include <fmt/format.h>

#include <set>

#include "judge/subject.hpp"

namespace gpuvet::judge {
namespace {

using machine::GpuState;

Finding about_node(const machine::Inventory& inventory, Status status, const char* code, std::string message,
                   std::string cause, std::string action) {
  Finding finding = finding_about(inventory, "", status, code, "inventory");
  finding.message = std::move(message);
  finding.cause = std::move(cause);
  finding.action = std::move(action);
  return finding;
}

Finding absent_finding(const machine::Inventory& inventory, const machine::AbsentGpu& gpu, bool none_expected) {
  const auto about = [&](Status status, const char* code, const char* message, const std::string& action) {
    Finding finding = about_node(inventory, status, code, message, gpu.detail, action);
    finding.device = gpu.uuid.empty() ? gpu.pci_address : gpu.uuid;
    finding.subject = "GPU " + (gpu.pci_address.empty() ? gpu.uuid : gpu.pci_address);
    return finding;
  };
  const std::string driver = inventory.is_amd() ? "amdgpu" : "NVIDIA's driver";
  const Status unmeasured = none_expected ? Status::unchecked : Status::error;
  switch (gpu.state) {
    case GpuState::lost:
      return about(
          Status::fail, "gpu-lost", "The driver has lost this GPU.",
          fmt::format("Look for {} lines in the kernel log, power-cycle the machine, and reseat the card if it recurs.",
                      inventory.is_amd() ? "amdgpu" : "Xid"));
    case GpuState::unclaimed:
      return about(Status::fail, "gpu-unclaimed", "This GPU is on the PCI bus, and no driver has taken it.",
                   "Install or load " + driver + ", and read the kernel log for why it passed this GPU over.");
    case GpuState::other:
      return about(unmeasured, "gpu-unusable", "This GPU cannot be measured.", "Give it to " + driver + ".");
    case GpuState::unusable:
      return about(unmeasured, "gpu-unusable", "This GPU cannot be measured.", "Remove the cause, and check again.");
    case GpuState::withheld:
    case GpuState::vfio:
      break;
  }
  return about(Status::unchecked, "gpu-not-ours", "Not granted to this process, and so not judged.", "");
}

std::optional<Finding> count_finding(const machine::Inventory& inventory, std::optional<int> expect_gpus) {
  // The slices of one card must not make up for a card that is missing.
  std::set<std::string> cards;
  for (const auto& gpu : inventory.gpus) cards.insert(gpu.card_uuid());
  const auto count = std::ssize(cards);
  if (expect_gpus) {
    Finding finding =
        about_node(inventory, Status::pass, "gpu-count",
                   fmt::format("GPUs that can be used: {} of the {} expected.", count, *expect_gpus), "", "");
    finding.value = static_cast<double>(count);
    finding.expected = *expect_gpus;
    finding.unit = "GPUs";
    if (count >= *expect_gpus) return *expect_gpus > 0 ? std::optional(finding) : std::nullopt;
    finding.status = Status::fail;
    finding.cause = inventory.absent.empty() ? "The others are not on the PCI bus."
                                             : "The others are named here, or are not on the PCI bus.";
    finding.action = "Check that each card is seated, powered and granted to this process.";
    return finding;
  }
  if (count > 0) return std::nullopt;
  const char* const action = "If this machine is meant to have none, say so with --expect-gpus 0.";
  const machine::Driver& driver = inventory.driver;
  if (!driver.installed) {
    return about_node(inventory, Status::warn, "no-gpu",
                      "There is no GPU and no GPU driver, so only the host was judged.", "", action);
  }
  return about_node(inventory, Status::error, "no-gpu", "A GPU driver is installed, but there is no GPU to measure.",
                    driver.nvml_problem.empty() ? driver.cuda_problem : driver.nvml_problem, action);
}

}  // namespace

std::optional<Finding> unfinished_survey(const machine::Inventory& inventory) {
  if (inventory.unfinished.empty()) return std::nullopt;
  return about_node(
      inventory, Status::error, "survey-stalled", "The survey of this machine's GPUs did not finish.",
      fmt::format("It stopped while {}, and a GPU that it had not reached is not judged.", inventory.unfinished),
      "Look for Xid lines in the kernel log. If the driver is only slow to start, turn persistence mode on or allow "
      "more time.");
}

std::vector<Finding> presence_findings(const machine::Inventory& inventory, std::optional<int> expect_gpus) {
  std::vector<Finding> findings;
  findings.reserve(inventory.absent.size() + 1);
  for (const auto& gpu : inventory.absent) findings.push_back(absent_finding(inventory, gpu, expect_gpus == 0));
  // An unfinished survey's count means nothing.
  if (auto finding =
          inventory.unfinished.empty() ? count_finding(inventory, expect_gpus) : unfinished_survey(inventory)) {
    findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace gpuvet::judge
