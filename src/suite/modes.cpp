#include "suite/modes.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "suite/devices.hpp"
#include "suite/fields.hpp"

namespace gpuvet::suite {
namespace {

constexpr int max_proc_num = 1024;

void warn_of_misspelt_placeholder(const Node& node, Problems& problems) {
  const std::string rest = replace_all(replace_all(node.text, "{proc_rank}", ""), "{proc_num}", "");
  const std::size_t start = rest.find("{proc");
  if (start == std::string::npos) return;
  const std::size_t end = std::min(rest.find('}', start), rest.size() - 1);
  problems.warn(node.place,
                unknown_name("placeholder", rest.substr(start, end - start + 1), {"{proc_rank}", "{proc_num}"}));
}

void require_local(const Node& mode, const std::string& key) {
  const Node* name = mode.given("name");
  if (name == nullptr) fail_at(mode.place, "the mode has no name; add 'name: local'");
  const std::string& text = text_of(*name);
  if (text == "local") return;
  if (text != "mpi" && text != "torch.distributed") {
    fail_at(name->place, unknown_name("mode", text, {"local", "mpi", "torch.distributed"}));
  }
  fail_at(name->place, fmt::format("{}: this release launches only the mode 'local', not '{}'", key, text));
}

std::optional<int> proc_num_of(const Node& node) {
  if (node.text == "auto") return std::nullopt;
  const std::string expected = fmt::format("'auto' or a whole number from 1 to {}", max_proc_num);
  const double number = number_of(node, expected, 1, max_proc_num);
  if (number != std::floor(number)) fail_type(node, expected);
  return static_cast<int>(number);
}

std::string prefix_of(const Node& node, Problems& problems) {
  std::string prefix(trim(shell_text_of(node)));
  // The shell would end the command there, and an assignment above the break would not reach the worker.
  if (replace_all(prefix, "\\\n", "").find('\n') != std::string::npos) {
    fail_at(node.place, "a prefix is one shell line; join its lines, or start the block with '>' and not '|'");
  }
  warn_of_misspelt_placeholder(node, problems);
  return prefix;
}

Mode read_mode(const Node& node, const std::string& key, Problems& problems) {
  warn_of_unknown_keys(node, {"name", "proc_num", "prefix", "parallel", "env", "node_num", "mca", "pattern"}, problems);
  problems.attempt([&] { require_local(node, key); });
  Mode mode{.place = node.place};
  read_field(node, "proc_num", problems, [&](const Node& field) { mode.proc_num = proc_num_of(field); });
  read_field(node, "parallel", problems, [&](const Node& field) { mode.parallel = boolean_of(field); });
  read_field(node, "env", problems, [&](const Node& field) {
    mode.environment = read_environment(field, problems);
    if (const Node* visible = field.given(visible_devices_variable)) mode.visible_devices_place = visible->place;
  });
  read_field(node, "prefix", problems, [&](const Node& field) {
    mode.prefix = prefix_of(field, problems);
    if (visible_devices_in(mode.prefix)) mode.visible_devices_place = field.place;
  });
  return mode;
}

}  // namespace

std::map<std::string, std::string> read_environment(const Node& env, Problems& problems) {
  std::map<std::string, std::string> environment;
  for (const Node& variable : members_of(env)) {
    problems.attempt([&] {
      if (!is_variable_name(variable.key)) {
        fail_at(variable.key_place, fmt::format("'{}' cannot be the name of an environment variable", variable.key));
      }
      if (variable.is_null()) return;
      environment[variable.key] = text_of(variable);
      warn_of_misspelt_placeholder(variable, problems);
    });
  }
  return environment;
}

std::vector<Mode> read_modes(const Node& modes, const std::string& key, Problems& problems) {
  if (!modes.is_list()) fail_type(modes, "a list whose items start with '- name: local'");
  std::vector<Mode> result;
  for (const Node& mode : modes.children) {
    problems.attempt([&] { result.push_back(read_mode(mode, key, problems)); });
  }
  return result;
}

Mode default_mode(Launch launch, bool names_devices, const std::string& place) {
  if (launch == Launch::once || names_devices) return {.place = place};
  return {.proc_num = std::nullopt, .parallel = launch == Launch::each_gpu, .place = place};
}

}  // namespace gpuvet::suite
