#include "suite/config.hpp"

#include <cmath>

#include "suite/devices.hpp"
#include "suite/entries.hpp"
#include "suite/fields.hpp"
#include "suite/modes.hpp"
#include "suite/references.hpp"
#include "suite/yaml.hpp"

namespace gpuvet::suite {
namespace {

std::optional<MonitorSettings> read_monitor(const Node& monitor, Problems& problems) {
  warn_of_unknown_keys(monitor, {"enable", "sample_duration", "sample_interval"}, problems);
  MonitorSettings settings;
  const auto read_seconds = [&](const char* key, double& seconds) {
    read_field(monitor, key, problems, [&](const Node& field) {
      constexpr std::string_view expected = "a number of seconds from 0.01 to 86400, or 0 for the default";
      const double given = number_of(field, expected, 0, 86400);
      if (given > 0 && given < 0.01) fail_type(field, expected);
      if (given > 0) seconds = given;
    });
  };
  read_seconds("sample_interval", settings.sample_interval_s);
  read_seconds("sample_duration", settings.sample_duration_s);
  bool enabled = false;
  read_field(monitor, "enable", problems, [&](const Node& enable) { enabled = boolean_of(enable); });
  return enabled ? std::optional(settings) : std::nullopt;
}

Json gpu_count_of(const Node& count) {
  if (count.is_scalar() && count.text == "auto") return "auto";
  constexpr std::string_view expected = "a number of GPUs, or auto";
  const double number = number_of(count, expected, 0, 4096);
  if (number != std::floor(number)) fail_type(count, expected);
  return static_cast<int>(number);
}

void read_superbench(Suite& suite, const Node& superbench, const std::vector<BenchmarkSpec>& catalogue,
                     Problems& problems) {
  warn_of_unknown_keys(superbench, {"enable", "env", "monitor", "expect_gpus", "var", "benchmarks"}, problems);
  read_field(superbench, "expect_gpus", problems, [&](const Node& count) { suite.expect_gpus = gpu_count_of(count); });
  read_field(superbench, "monitor", problems,
             [&](const Node& monitor) { suite.monitor = read_monitor(monitor, problems); });
  read_field(superbench, "env", problems, [&](const Node& env) {
    suite.environment = read_environment(env, problems);
    if (const Node* visible = env.given(visible_devices_variable)) suite.visible_devices_place = visible->place;
  });
  suite.entries = read_entries(superbench, catalogue, problems);
}

void report_empty_selection(const Node& root, Problems& problems) {
  const Node* superbench = root.given("superbench");
  const Node* benchmarks = superbench != nullptr ? superbench->given("benchmarks") : nullptr;
  if (benchmarks == nullptr && superbench != nullptr && superbench->given("rules") != nullptr) {
    problems.error(superbench->key_place,
                   "this is a rule file, not a suite; give it to `result diagnosis` or `result summary` with -r");
    return;
  }
  if (benchmarks == nullptr || benchmarks->children.empty()) {
    problems.error(superbench != nullptr ? superbench->key_place : root.place,
                   "the suite has no benchmarks; list them under 'superbench:', 'benchmarks:'");
  } else {
    problems.error(benchmarks->key_place,
                   "no benchmark is enabled; give one 'enable: true', or name it in superbench.enable");
  }
  problems.promote_warnings();
}

Suite read_resolved(const Node& root, const std::vector<BenchmarkSpec>& catalogue, Problems& problems) {
  if (!root.is_mapping() && !root.is_null()) {
    fail_at(root.place, "a suite is a mapping with the key 'superbench', not " + describe(root));
  }
  Suite suite;
  warn_of_unknown_keys(root, {"version", "superbench"}, problems);
  read_field(root, "superbench", problems,
             [&](const Node& superbench) { read_superbench(suite, superbench, catalogue, problems); });
  if (suite.entries.empty() && problems.failures() == 0) report_empty_selection(root, problems);
  return suite;
}

}  // namespace

Suite read_config(const Node& root, const std::vector<BenchmarkSpec>& catalogue, Problems& problems) {
  Suite suite;
  problems.attempt([&] { suite = read_resolved(resolve_references(root, problems), catalogue, problems); });
  if (problems.failures() > 0) throw InputError(problems.report());
  suite.warnings = problems.warnings();
  // References stay as written, so that an override of the saved config still reaches their users.
  suite.resolved_yaml = write_yaml(root);
  return suite;
}

}  // namespace gpuvet::suite
