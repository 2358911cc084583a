#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "cli/usage.hpp"

namespace gpuvet::cli {
namespace {

constexpr std::string_view manual_opening = R"(.nh
.ad l
.SH NAME
gpuvet \- tell whether GPU machines are healthy, and how fast they are
.SH SYNOPSIS
.B gpuvet
.I COMMAND
.RI [ OPTION ...]
.SH DESCRIPTION
.B gpuvet check
measures this machine or a fleet, judges each part against its hardware and its siblings, and names the cause and the
next action for each bad figure.
The other commands run benchmarks, turn saved results into decisions, and divide GPUs among jobs.
.PP
Results go to standard output, and progress and messages to standard error.
A value may follow its option after a space or
.BR = .
)";

constexpr std::string_view manual_closing = R"(.SH EXIT STATUS
.TP
.B 0
Done; a verdict of pass or warn.
.TP
.B 1
A part failed its checks; a warning under \fB\-\-strict\fR; a regression past its limit.
.TP
.B 2
Bad usage or bad input; nothing was run.
.TP
.B 3
Incomplete, and no part failed: something could not run, crashed or timed out, or part of the input was unreadable.
.TP
.BI "128 + " n
Ended by signal \fIn\fR, with partial results kept.
.PP
With \fB\-\-format\fR, \fBcheck\fR and \fBnode health\fR exit as that reader expects.
.B node monitor
exits as its command does.
.SH ENVIRONMENT
.TP
.B CUDA_VISIBLE_DEVICES
The GPUs that gpuvet may use.
.TP
.B GPUVET_WORKER_PATH
Folders with more workers, separated by colons.
.TP
.B GPUVET_STATE_DIR
Where earlier readings, verdicts, MIG layouts and weights are kept.
By default \fI/var/lib/gpuvet\fR for root, else \fIgpuvet\fR in XDG_STATE_HOME or \fI\(ti/.local/state\fR.
.TP
.B GPUVET_HOST_PASSWORD
In place of \fB\-\-host\-password\fR.
.TP
.B NO_COLOR
If not empty, no colour.
.SH EXAMPLES
.EX
gpuvet check
gpuvet check \-l \(aqgpu[001\-128]\(aq \-\-expect\-gpus 8
gpuvet benchmark list\-parameters \-n mem\-bw
gpuvet result compare outputs/before outputs/after
.EE
.SH SEE ALSO
.BR nvidia\-smi (1),
and the full manual in the \fIdocs\fR folder of gpuvet\(aqs source.
)";

/// Text that roff prints as it is, with the ASCII hyphens and quotes that a shell needs.
std::string roff_text(std::string_view text) {
  std::string escaped = replace_all(text, "\\", "\\e");
  for (const auto& [plain, glyph] :
       {std::pair{"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}, {"\"", "\\(dq"}, {"~", "\\(ti"}, {"^", "\\(ha"}}) {
    escaped = replace_all(escaped, plain, glyph);
  }
  return escaped.starts_with('.') ? "\\&" + escaped : escaped;
}

std::string roff_value(const Option& option) {
  return fmt::format("\\fI{}\\fR{}", roff_text(option.value_name), takes_several(option) ? " ..." : "");
}

std::string roff_option(const Option& option) {
  std::string head;
  if (!is_positional(option)) head = fmt::format("\\fB{}\\fR", roff_text(replace_all(option.names, ",", ", ")));
  if (!is_flag(option)) head += (head.empty() ? "" : " ") + roff_value(option);
  return fmt::format(".TP\n{}\n{}.\n", head, roff_text(option.help));
}

std::string roff_commands(const CommandSpec& command, const std::string& path) {
  std::string text;
  for (const CommandSpec& subcommand : command.subcommands) {
    text += roff_commands(subcommand, path + ' ' + subcommand.name);
  }
  if (!command.run) return text;

  text += fmt::format(".SS {0}\n\\fB{0}\\fR", roff_text(path));
  std::vector<std::string> groups{""};
  for (const Option& option : command.options) {
    if (is_positional(option)) text += fmt::format(" [{}]", roff_value(option));
    if (std::ranges::count(groups, option.group) == 0) groups.push_back(option.group);
  }
  text +=
      fmt::format("{} [\\fIOPTION\\fR ...]{}\n.PP\n{}.\n", command.rest != nullptr ? " \\fINAME\\fR" : "",
                  command.command_line != nullptr ? R"( [\fB\-\-\fR \fIWORD\fR ...])" : "", roff_text(command.summary));
  for (const std::string& group : groups) {
    if (!group.empty()) text += fmt::format(".PP\n{}:\n", roff_text(group));
    for (const Option& option : command.options) {
      if (option.group == group) text += roff_option(option);
    }
  }
  return text;
}

}  // namespace

std::string manual_page(const CommandSpec& root) {
  std::string common;
  for (const Option& option : common_options()) common += roff_option(option);
  return fmt::format(
      ".TH GPUVET 1 \"\" \"gpuvet {}\" \"User Commands\"\n{}.SH OPTIONS\nEvery command takes these.\n{}"
      ".SH COMMANDS\n{}{}",
      version(), manual_opening, common, roff_commands(root, root.name), manual_closing);
}

}  // namespace gpuvet::cli
