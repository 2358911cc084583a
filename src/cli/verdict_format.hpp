#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/prometheus.hpp"

namespace gpuvet::cli {

/// The values of --format. Each has its own exit codes.
enum class VerdictFormat { nagios, npd, prometheus };

/// Throws InputError.
VerdictFormat parse_format(const std::string& name);

/// Prints the verdict, and gives the exit code.
int print_formatted(VerdictFormat format, const report::DatedVerdict& dated, bool strict);

/// The exit code of a command that gave no verdict, in place of gpuvet's own `code`.
int code_without_verdict(VerdictFormat format, int code);

/// The format that a command line asks for, even if it is otherwise too wrong to be parsed.
std::optional<VerdictFormat> format_asked_for(const std::vector<std::string>& arguments);

/// Tells the reader of `format` that the command line gave no verdict, and why. A failure to print is ignored.
void print_failure(VerdictFormat format, const std::vector<std::string>& arguments, std::string_view message);

}  // namespace gpuvet::cli
