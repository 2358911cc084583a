#include "launch/scontrol.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/text.hpp"

namespace gpuvet::launch {
namespace {

/// scontrol lines up a reason's further lines under its first.
constexpr std::string_view reason_indent = "          ";

std::string first_word(std::string_view text) { return std::string(text.substr(0, text.find(' '))); }

/// Takes " [root@2026-03-01T09:30:00]" off the end.
std::string without_stamp(std::string_view line) {
  const auto start = line.rfind(" [");
  const bool stamped = start != std::string_view::npos && line.ends_with(']') && line.find('@', start) < line.size();
  return std::string(stamped ? line.substr(0, start) : line);
}

/// Fields are known by the start of their line, and nothing is read after the reason or a comment, so that what
/// someone typed there cannot pass for a field.
SlurmNode parse_node(const std::string& name, const std::string& text) {
  SlurmNode node;
  const auto lines = split(text, '\n');
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const std::string_view field = trim(*line);
    const std::string_view value = field.substr(field.find('=') + 1);
    if (field.starts_with("NodeName=") && node.name.empty()) node.name = first_word(value);
    if (field.starts_with("State=") && node.state.empty()) node.state = first_word(value);
    if (field.starts_with("Comment=") || field.starts_with("Extra=")) break;
    if (!field.starts_with("Reason=")) continue;
    node.reason = without_stamp(value);
    for (++line; line != lines.end() && line->starts_with(reason_indent); ++line) {
      node.reason += '\n' + line->substr(reason_indent.size());
    }
    break;
  }
  const auto records =
      std::ranges::count_if(lines, [](const std::string& line) { return line.starts_with("NodeName="); });
  if (records != 1 || node.name != name || node.state.empty()) {
    throw SlurmError(fmt::format("scontrol show node did not describe the one node {}: '{}'", name,
                                 printable(trim(lines.front()), 100)));
  }
  return node;
}

[[noreturn]] void give_up(const std::string& verb, const ToolResult& result) {
  throw SlurmError(fmt::format("scontrol {} {}", verb, result.explanation()));
}

}  // namespace

bool SlurmNode::is_out_of_service() const { return matches_whole(state, "(.*[+])?(DRAIN|DOWN|FAIL).*"); }

bool SlurmNode::is_merely_drained() const {
  const std::string harmless = "([+](COMPLETING|RESERVED|PLANNED|CLOUD|DYNAMIC[A-Z_]*))*";
  return matches_whole(state, "(IDLE|MIXED|ALLOCATED)" + harmless + "[+]DRAIN" + harmless);
}

bool is_one_node_name(const std::string& text) {
  return matches_whole(text, "[A-Za-z0-9_][A-Za-z0-9_.-]*") && lower_case(text) != "all";
}

ToolResult Scontrol::attempt(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), "scontrol");
  ToolResult result = run_tools({arguments}, deadline_, interrupts_).front();
  if (result.cut_short) give_up(arguments.at(1), result);
  return result;
}

std::string Scontrol::call(const std::vector<std::string>& arguments) const {
  const ToolResult result = attempt(arguments);
  if (!result.problem.empty()) give_up(arguments.front(), result);
  return result.output;
}

SlurmNode Scontrol::node(const std::optional<std::string>& name) const {
  if (name) return parse_node(*name, call({"show", "node", *name}));
  const std::string host = split(host_name(), '.').front();
  if (!is_one_node_name(host)) throw SlurmError("the host's name is not that of one node; give --slurm-node");
  const ToolResult by_host = attempt({"show", "node", host});
  if (by_host.problem.empty()) return parse_node(host, by_host.output);
  for (const std::string& known_as : {host, host_name()}) {
    const ToolResult aliases = attempt({"show", "aliases", known_as});
    const std::string alias(trim(aliases.output));
    if (aliases.problem.empty() && is_one_node_name(alias)) return parse_node(alias, call({"show", "node", alias}));
  }
  give_up("show", by_host);
}

// scontrol takes one pair of quotes off a reason, so these keep any that are part of it.
void Scontrol::drain(const std::string& name, const std::string& reason) const {
  const bool quoted = reason.starts_with('"') || reason.ends_with('"');
  call({"update", "NodeName=" + name, "State=DRAIN", "Reason=" + (quoted ? '"' + reason + '"' : reason)});
}

// RESUME would also bring back a node that was set down since we looked.
void Scontrol::undrain(const std::string& name) const { call({"update", "NodeName=" + name, "State=UNDRAIN"}); }

}  // namespace gpuvet::launch
