#pragma once

#include <string>

#include "judge/verdict.hpp"

// What a monitoring system reads from a program that it runs.
namespace gpuvet::report {

/// Nagios's states, whose values are its exit codes.
enum class PluginState { ok = 0, warning = 1, critical = 2, unknown = 3 };

PluginState plugin_state(judge::Outcome outcome, bool strict);

/// The worst finding and how many more there are, on one line: "GPU 3 (serial 165): It is hot. (+2 more)".
std::string headline(const judge::Verdict& verdict);

/// A status line with performance data, and then a line for each finding that needs attention.
std::string nagios_text(const judge::Verdict& verdict, bool strict);

/// One line within node-problem-detector's default length. It holds no figure, since a message that changes can make
/// the node's condition be written again.
std::string npd_text(const judge::Verdict& verdict);

}  // namespace gpuvet::report
