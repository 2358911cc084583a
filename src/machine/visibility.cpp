#include "machine/visibility.hpp"

#include <algorithm>
#include <charconv>
#include <string_view>

#include "base/text.hpp"

namespace gpuvet::machine {
namespace {

bool is_uuid(std::string_view entry) { return entry.starts_with("GPU-") || entry.starts_with("MIG-"); }

/// Like CUDA, it ignores what follows the digits.
std::optional<Choice> choose_by_index(std::string_view entry, const std::vector<Choice>& cards) {
  std::size_t index = 0;
  const auto parsed = std::from_chars(entry.data(), entry.data() + entry.size(), index);
  if (parsed.ec != std::errc() || index >= cards.size()) return std::nullopt;
  return cards[index];
}

std::optional<Choice> choose_by_uuid(std::string_view entry, const std::vector<Choice>& cards) {
  if (!is_uuid(entry)) return std::nullopt;
  const auto named = [prefix = lower_case(entry)](const Gpu& gpu) { return lower_case(gpu.uuid).starts_with(prefix); };
  std::vector<Choice> matches;
  for (const Choice& whole : cards) {
    if (named(whole.card->gpu)) matches.push_back(whole);
    for (const Gpu& slice : whole.card->slices) {
      if (named(slice)) matches.push_back({.card = whole.card, .slice = &slice});
    }
  }
  if (matches.size() != 1) return std::nullopt;
  return matches.front();
}

}  // namespace

Selection select_visible(const std::optional<std::string>& variable, const std::vector<NvmlDevice>& devices) {
  std::vector<Choice> cards;
  for (const NvmlDevice& device : devices) {
    if (device.answered()) cards.push_back({.card = &device});
  }
  if (!variable) return {.choices = cards};

  Selection selection{.by_uuid = is_uuid(trim(*variable))};
  for (const std::string& entry : split(*variable, ',')) {
    const auto choice = selection.by_uuid ? choose_by_uuid(trim(entry), cards) : choose_by_index(trim(entry), cards);
    if (!choice) break;
    if (std::ranges::find(selection.choices, *choice) != selection.choices.end()) return {};
    selection.choices.push_back(*choice);
  }
  return selection;
}

}  // namespace gpuvet::machine
