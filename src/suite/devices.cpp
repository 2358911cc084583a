#include "suite/devices.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "suite/fields.hpp"
#include "suite/problems.hpp"

namespace gpuvet::suite {
namespace {

bool is_start_of(const std::string& uuid, const std::string& name) {
  return !name.empty() && lower_case(uuid).starts_with(lower_case(name));
}

const machine::Gpu& device_at(std::int64_t index, const std::string& place, const std::vector<machine::Gpu>& gpus) {
  const std::int64_t nearest = std::clamp<std::int64_t>(index, 0, std::ssize(gpus) - 1);
  if (index != nearest) {
    fail_at(place, fmt::format("{} (GPUs are numbered from 0, and this machine has {})",
                               unknown_name("device", std::to_string(index), {std::to_string(nearest)}), gpus.size()));
  }
  return gpus[static_cast<std::size_t>(index)];
}

[[noreturn]] void fail_unknown(const std::string& name, const std::string& place, const machine::Inventory& inventory) {
  for (const machine::AbsentGpu& absent : inventory.absent) {
    if (is_start_of(absent.uuid, name))
      fail_at(place, fmt::format("device '{}' cannot be used: {}", name, absent.detail));
  }
  std::vector<std::string> uuids;
  uuids.reserve(inventory.gpus.size());
  for (const machine::Gpu& gpu : inventory.gpus) uuids.push_back(gpu.uuid);
  // The start of a UUID is compared with starts of the same length, or the unwritten rest would decide.
  std::vector<std::string> starts = uuids;
  for (std::string& start : starts) start = start.substr(0, name.size());
  const auto nearest = std::ranges::find(starts, nearest_name(name, starts).value_or(starts.front()));
  fail_at(place, unknown_name("device", name, {uuids[static_cast<std::size_t>(nearest - starts.begin())]}));
}

}  // namespace

std::optional<std::string> visible_devices_in(std::string_view prefix) {
  const std::string assignment = std::string(visible_devices_variable) + "=";
  std::optional<std::string> value;
  for (std::size_t at = prefix.find(assignment); at != std::string_view::npos; at = prefix.find(assignment, at + 1)) {
    // The end of a longer name.
    if (at > 0 && is_variable_name(std::string{'_', prefix[at - 1]})) continue;
    const std::string_view rest = prefix.substr(at + assignment.size());
    value = replace_all(replace_all(rest.substr(0, rest.find_first_of(" \t;&")), "\"", ""), "'", "");
  }
  return value;
}

std::optional<std::string> visible_devices_of(const PlannedJob& job) {
  if (std::optional<std::string> value = visible_devices_in(job.prefix)) return value;
  const auto found = job.environment.find(visible_devices_variable);
  return found == job.environment.end() ? std::nullopt : std::optional(found->second);
}

const machine::Gpu& find_device(const std::string& name, const std::string& place,
                                const machine::Inventory& inventory) {
  if (const std::optional<std::int64_t> index = parse_integer(name)) return device_at(*index, place, inventory.gpus);
  const machine::Gpu* found = nullptr;
  for (const machine::Gpu& gpu : inventory.gpus) {
    if (!is_start_of(gpu.uuid, name)) continue;
    if (found != nullptr) {
      fail_at(place,
              fmt::format("device '{}' fits both {} and {}; give more of the UUID", name, found->uuid, gpu.uuid));
    }
    found = &gpu;
  }
  if (found == nullptr) fail_unknown(name, place, inventory);
  return *found;
}

void check_visible_uuids(const std::string& visible, const std::string& place, const machine::Inventory& inventory) {
  for (const std::string& part : split(visible, ',')) {
    const std::string name(trim(part));
    if (!name.starts_with("GPU-") && !name.starts_with("MIG-")) continue;
    // The shell's to expand, or MIG's older form, "MIG-GPU-<uuid>/1/0", which the inventory does not hold.
    if (name.find_first_of("$`/") != std::string::npos) continue;
    const auto is_its_slice = [&](const machine::Gpu& gpu) { return is_start_of(gpu.parent_uuid, name); };
    if (std::ranges::none_of(inventory.gpus, is_its_slice)) find_device(name, place, inventory);
  }
}

}  // namespace gpuvet::suite
