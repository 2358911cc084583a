#include "cli/verdict_format.hpp"

#include <algorithm>
#include <system_error>

#include "base/names.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/console.hpp"
#include "report/plugin_text.hpp"

namespace gpuvet::cli {
namespace {

using report::PluginState;

constexpr std::array<std::string_view, 3> format_names{"nagios", "npd", "prometheus"};

}  // namespace

VerdictFormat parse_format(const std::string& name) {
  return value_named<VerdictFormat>(lower_case(name), format_names, "--format");
}

int print_formatted(VerdictFormat format, const report::DatedVerdict& dated, bool strict) {
  const PluginState state = report::plugin_state(dated.verdict.outcome(), strict);
  if (format == VerdictFormat::nagios) {
    print(report::nagios_text(dated.verdict, strict));
    return static_cast<int>(state);
  }
  if (format == VerdictFormat::npd) {
    print(report::npd_text(dated.verdict));
    if (state == PluginState::unknown) return static_cast<int>(state);
    return state == PluginState::critical ? 1 : 0;
  }
  // Were a bad verdict to exit with an error, `gpuvet ... > new && mv new gpuvet.prom` would publish only good ones.
  print(report::verdict_metrics({dated}));
  return 0;
}

int code_without_verdict(VerdictFormat format, int code) {
  return format == VerdictFormat::prometheus ? code : static_cast<int>(PluginState::unknown);
}

std::optional<VerdictFormat> format_asked_for(const std::vector<std::string>& arguments) {
  for (std::size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    const bool value_follows = arguments[i] == "--format" && i + 1 < arguments.size();
    const std::string option = value_follows ? "--format=" + arguments[i + 1] : arguments[i];
    for (const std::string_view name : format_names) {
      if (lower_case(option) == "--format=" + std::string(name)) return parse_format(std::string(name));
    }
  }
  return std::nullopt;
}

void print_failure(VerdictFormat format, const std::vector<std::string>& arguments, std::string_view message) {
  const judge::Finding failure{
      .status = judge::Status::error, .code = "no-verdict", .check = "gpuvet", .message = std::string(message)};
  const bool is_check = std::ranges::find(arguments, "check") < std::ranges::find(arguments, "node");
  try {
    print_formatted(format, {is_check ? "check" : "node health", unix_time(), {{failure}}}, false);
  } catch (const std::system_error&) {
    return;  // Standard error has the message, and printing may be what failed.
  }
}

}  // namespace gpuvet::cli
