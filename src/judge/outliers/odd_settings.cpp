#include "judge/outliers/odd_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace gpuvet::judge::fleet {
namespace {

/// Two of three are most; three of five are a fleet in the middle of an upgrade.
constexpr double usual_share = 0.65;

constexpr std::array<std::pair<std::string_view, std::string_view>, 16> labels{{
    {"cpu_model", "CPU"},
    {"cuda", "CUDA version"},
    {"ecc", "ECC"},
    {"fabric_manager", "fabric manager"},
    {"gpu_model", "GPU model"},
    {"gsp_firmware", "GSP firmware"},
    {"ib_firmware", "firmware"},
    {"ib_rate", "link rate"},
    {"max_memory_clock_mhz", "top memory clock in MHz"},
    {"max_sm_clock_mhz", "top SM clock in MHz"},
    {"ofed", "OFED version"},
    {"pcie_generation", "PCIe generation"},
    {"pcie_width", "PCIe width"},
    {"power_limit_w", "power limit in W"},
    {"product", "server model"},
    {"vbios", "VBIOS"},
}};

/// For each setting that has one.
std::map<std::string_view, std::string_view> usual_values(const Table& table, const Nodes& group) {
  std::map<std::string_view, std::map<std::string_view, std::size_t>> counts;
  for (const std::size_t node : group) {
    for (const auto& [name, value] : table.details(node).settings) {
      if (!name.starts_with("serial:")) ++counts[name][value];
    }
  }
  std::map<std::string_view, std::string_view> usual;
  for (const auto& [name, values] : counts) {
    double nodes = 0;
    for (const auto& [value, count] : values) nodes += static_cast<double>(count);
    for (const auto& [value, count] : values) {
      if (static_cast<double>(count) > usual_share * nodes) usual[name] = value;
    }
  }
  return usual;
}

void add(std::vector<OddSetting>& odd, const std::string& name, const std::string& value, std::string_view usual) {
  const auto colon = name.find(':');
  const auto rank = colon == std::string::npos ? std::nullopt : parse_integer(name.substr(colon + 1));
  OddSetting setting{rank ? name.substr(0, colon) : name, value, std::string(usual), {}};
  auto same = std::ranges::find_if(odd, [&](const OddSetting& other) {
    return other.name == setting.name && other.value == value && other.usual == usual;
  });
  if (same == odd.end()) same = odd.insert(same, std::move(setting));
  if (rank) same->gpus.insert(std::ranges::upper_bound(same->gpus, *rank), static_cast<int>(*rank));
}

}  // namespace

std::string OddSetting::text() const {
  const auto parts = split(name, ':');
  const auto* label = std::ranges::find(labels, parts.front(), [](const auto& entry) { return entry.first; });
  return fmt::format("{}{} is {} where most have {}", label == labels.end() ? parts.front() : label->second,
                     parts.size() > 1 ? " of " + parts[1] : "", value, usual);
}

std::vector<std::vector<OddSetting>> odd_settings(const Table& table, const Nodes& group) {
  const auto usual = usual_values(table, group);
  std::vector<std::vector<OddSetting>> odd(group.size());
  for (std::size_t i = 0; i < group.size(); ++i) {
    for (const auto& [name, value] : table.details(group[i]).settings) {
      const auto found = usual.find(name);
      if (found != usual.end() && found->second != value) add(odd[i], name, value, found->second);
    }
  }
  return odd;
}

Finding odd_setting_finding(const Table& table, std::size_t node, const OddSetting& setting) {
  const auto gpu = setting.gpus.size() == 1 ? std::optional(setting.gpus.front()) : std::nullopt;
  Finding finding = table.finding(node, gpu, Status::warn, "odd-setting", "inventory");
  if (setting.gpus.size() > 1) finding.subject = table.gpus_name(node, setting.gpus);
  finding.message =
      fmt::format("{}he {}.", setting.gpus.empty() ? "T" : "On " + finding.subject + ", t", setting.text());
  finding.action = "Bring it into line with the others, unless it is meant to differ.";
  finding.detail = {{"setting", setting.name}, {"value", setting.value}, {"usual", setting.usual}};
  return finding;
}

}  // namespace gpuvet::judge::fleet
