#include "judge/check_network.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_integer.hpp"
#include "base/text.hpp"
#include "judge/health_case.hpp"
#include "judge/limits.hpp"
#include "protocol/reading.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::judge {
namespace {

/// Large enough to fill a link, and with its buffers within the 8 MiB that a user may usually lock.
constexpr std::int64_t loopback_bytes = 2 * mib;
constexpr Seconds loopback_time{0.3};

/// An Ethernet port may be only for management or storage, unless the site has named it.
bool is_known_to_matter(const machine::Adapter& adapter, const results::NodeResults& node) {
  return adapter.is_infiniband || (!node.health.empty() && !node.health.front().policy.ib_ports.empty());
}

bool is_wanted(const machine::Adapter& adapter, const results::NodeResults& node) {
  if (node.health.empty() || node.health.front().policy.ib_ports.empty()) return true;
  return std::ranges::any_of(node.health.front().policy.ib_ports, [&](const std::string& name) {
    return names_port(name, fmt::format("{}:{}", adapter.name, adapter.port));
  });
}

/// A virtual machine that has only some GPUs of a board may get them without their links.
bool has_live_nvlinks(const machine::Gpu& gpu, const results::NodeResults& node) {
  const machine::HealthReading* links = node.health.empty() ? nullptr : node.health.front().find("nvlink", gpu.uuid);
  return links != nullptr && links->number("up") > 0;
}

void set_collective_floor(Assessment& assessment, const Json& floors, const results::NodeResults& node) {
  std::vector<const machine::Gpu*> gpus;
  for (const machine::Gpu& gpu : node.inventory.gpus) {
    if (is_given(assessment.job->job, gpu.uuid)) gpus.push_back(&gpu);
  }
  if (gpus.empty()) return;
  for (const Json& board : floors.at("nvlink_boards")) {
    const bool are_on_it = std::ranges::all_of(gpus, [&](const machine::Gpu* gpu) {
      return matches_whole(gpu->name, board.at("name")) && has_live_nvlinks(*gpu, node);
    });
    if (!are_on_it) continue;
    const bool is_whole = gpus.size() >= integer_at<std::size_t>(floors, "whole_board");
    assessment.limit = board.at("gbps").get<double>();
    assessment.floor = *assessment.limit * floors.at(is_whole ? "whole_board_floor" : "nvlink_floor").get<double>();
    assessment.is_decisive = true;
    return;
  }
  // Cards may have bridges in pairs, so their PCIe link gives a floor and no limit.
  const auto rate_of = [](const machine::Gpu* gpu) {
    return link_rate_gbps(gpu->slot_link.width ? gpu->slot_link : gpu->card_link);
  };
  if (const auto rate = rate_of(std::ranges::min(gpus, {}, rate_of))) {
    assessment.floor = *rate * floors.at("pcie_floor").get<double>();
  }
}

void set_adapter_floor(Assessment& assessment, const Json& floors, const results::NodeResults& node) {
  const machine::Adapter& adapter = *assessment.adapter;
  if (adapter.rate_gbit > 0) assessment.limit = adapter.rate_gbit.value_or(0) / 8;
  // The passive checks judge the link's own state.
  if (const auto pcie = link_rate_gbps(adapter.link); assessment.limit && pcie >= assessment.figure->value) {
    assessment.limit = std::min(assessment.limit, pcie);
  }
  if (assessment.limit) assessment.floor = *assessment.limit * floors.at("floor").get<double>();
  assessment.share_of_siblings = floors.at("sibling").get<double>();
  assessment.is_decisive = is_known_to_matter(adapter, node);
}

}  // namespace

std::vector<std::string> subjects_in(const CheckSetup& setup, const CheckTest& test, const results::NodeResults& node) {
  std::vector<std::string> subjects = subjects_of(test, node.inventory);
  if (test.is_of_network() && !setup.reference.contains(test.gauges.front().id)) return {};
  if (test.scope == Scope::each_adapter) {
    std::erase_if(subjects,
                  [&](const std::string& name) { return !is_wanted(*find_adapter(node.inventory, name), node); });
  }
  return subjects;
}

const machine::Adapter* find_adapter(const machine::Inventory& inventory, const std::string& name) {
  const auto found = std::ranges::find(inventory.adapters, name, &machine::Adapter::name);
  return found == inventory.adapters.end() ? nullptr : &*found;
}

Json loopback_parameters(const machine::Adapter& adapter) {
  const double bytes = std::min(adapter.rate_gbit.value_or(100) / 8, link_rate_gbps(adapter.link).value_or(100)) *
                       giga * loopback_time.count();
  const double iterations = std::clamp(bytes / loopback_bytes, 100.0, 10000.0);
  return {{"ib_dev", adapter.name}, {"msg_size", loopback_bytes}, {"iters", static_cast<int>(iterations)}};
}

bool is_out_of_reach(const results::JobResult& result, const results::NodeResults& node) {
  const machine::Adapter* adapter = find_adapter(node.inventory, part_of(result.job));
  if (adapter == nullptr || result.problems.empty()) return false;
  // Where a like adapter works, the rights and the software are in order.
  const bool sibling_works = std::ranges::any_of(node.jobs, [&](const results::JobResult& other) {
    const machine::Adapter* sibling = find_adapter(node.inventory, part_of(other.job));
    return sibling != nullptr && sibling->model == adapter->model && sibling->is_infiniband == adapter->is_infiniband &&
           other.return_code() == 0;
  });
  // A container may be given some of the adapters that its sysfs shows.
  return result.return_code() == return_code::device_not_found ||
         (!sibling_works && !is_known_to_matter(*adapter, node));
}

void set_network_floor(Assessment& assessment, const CheckSetup& setup, const results::NodeResults& node) {
  reading("reference data", [&] {
    const auto set = assessment.adapter != nullptr ? set_adapter_floor : set_collective_floor;
    set(assessment, setup.reference.at(assessment.gauge->id), node);
  });
}

Cause cause_of_slow_network(const Assessment& assessment) {
  if (assessment.adapter == nullptr) {
    if (assessment.is_decisive) {
      return {
          "collective-slow", "NCCL does not use the NVLinks, or one of them or a switch between them is slow.",
          "Check `nvidia-smi nvlink -s`, the fabric manager and any NCCL_ variables; NCCL_DEBUG=INFO shows its path."};
    }
    return {"collective-slow", "The GPUs reach each other only through the host, and that path is slow or busy.",
            "Look at `nvidia-smi topo -m`, and for ACS and IOMMU settings."};
  }
  const machine::Adapter& adapter = *assessment.adapter;
  if (adapter.link.width && adapter.link.width < adapter.card_link.width) {
    return {"pcie-narrow",
            fmt::format("Its PCIe link is x{} of x{}.", *adapter.link.width, adapter.card_link.width.value_or(0)),
            "Reseat the card and its riser, or move it to a full-width slot."};
  }
  return {"adapter-slow", "A loopback does not use the cable, so the adapter or its path to the host's memory is slow.",
          "Look for other traffic on it, for ACS and IOMMU settings and at its firmware; then reseat or replace it."};
}

}  // namespace gpuvet::judge
