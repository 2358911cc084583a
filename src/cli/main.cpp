#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <span>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/session.hpp"
#include "cli/usage.hpp"
#include "cli/verdict_format.hpp"
#include "machine/vendor.hpp"

namespace gpuvet::cli {
namespace {

/// Undoes what a caller may have left: a closed standard stream, whose number a result file would get, and an ignored
/// SIGCHLD, which loses exit statuses. A closed pipe or a file size limit becomes an error instead of a silent death.
void prepare_process() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) < 0) throw_errno("cannot open /dev/null");
  }
  if (std::signal(SIGCHLD, SIG_DFL) == SIG_ERR || std::signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
      std::signal(SIGXFSZ, SIG_IGN) == SIG_ERR) {
    throw_errno("cannot set the handling of signals");
  }
}

/// Gives the arguments, and blanks the passwords among those that `ps` shows.
std::vector<std::string> take_arguments(std::span<char*> given) {
  std::vector<std::string> arguments(given.begin(), given.end());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    for (const std::string option : {"--host-password", "--docker-password"}) {
      const std::span<char> shown(given[i], arguments[i].size());
      if (i > 0 && arguments[i - 1] == option) std::ranges::fill(shown, '\0');
      if (arguments[i].starts_with(option + "=")) std::ranges::fill(shown.subspan(option.size()), '\0');
    }
  }
  return arguments;
}

int dispatch(std::vector<std::string> arguments) {
  CommonFlags flags;
  // To a monitoring system, our usual exit codes would mean a sound or a broken machine.
  const auto format = format_asked_for(arguments);
  const auto console = [&] {
    return Console{.json = flags.json, .verbose = flags.verbose, .only_errors = flags.only_errors};
  };
  const auto fail = [&](std::string_view message, int exit_code) {
    flags.json = flags.json && !format;
    console().fail(message, exit_code);
    if (!format) return exit_code;
    print_failure(*format, arguments, message);
    return code_without_verdict(*format, exit_code);
  };
  try {
    prepare_process();
    machine::named_vendor();  // Refused here, and not in each program that gpuvet starts.
    if (arguments.size() == 1 && arguments.front() == "agent") return serve_as_agent();
    const CommandSpec node{
        .name = "node",
        .summary = "Look at this machine, or weigh its GPUs",
        .subcommands = {node_info_spec(), node_health_spec(), node_monitor_spec(), node_weights_spec()}};
    const CommandSpec result{
        .name = "result",
        .summary = "Turn results into decisions",
        .subcommands = {result_outliers_spec(), result_report_spec(), result_compare_spec(), result_score_spec(),
                        result_diagnosis_spec(), result_summary_spec(), result_generate_baseline_spec()}};
    const CommandSpec partition{
        .name = "partition",
        .summary = "Split a GPU among jobs",
        .subcommands = {partition_list_spec(), partition_create_spec(), partition_destroy_spec(),
                        partition_restore_spec(), partition_sweep_spec()}};
    const CommandSpec root{.name = "gpuvet",
                           .summary = "Tells whether GPU machines are healthy, and how fast they are.",
                           .subcommands = {check_spec(), run_spec(), exec_spec(), deploy_spec(), benchmark_spec(), node,
                                           result, partition, version_spec(), completion_spec()}};
    if (!arguments.empty() && (arguments.front() == "__complete" || arguments.front() == "__manual")) {
      print(arguments.front() == "__manual" ? manual_page(root)
                                            : completions(root, {arguments.begin() + 1, arguments.end()}));
      return static_cast<int>(ExitCode::ok);
    }
    if (!arguments.empty() && arguments.front() == "--version") arguments.front() = "version";
    const auto parsed = parse_arguments(root, arguments, flags);
    if (const auto* command = std::get_if<const CommandSpec*>(&parsed)) return (*command)->run(console());
    print(std::get<std::string>(parsed));
    return format ? code_without_verdict(*format, 0) : static_cast<int>(ExitCode::ok);
  } catch (const InputError& error) {
    return fail(error.what(), static_cast<int>(ExitCode::bad_input));
  } catch (const Interrupted& stop) {
    return fail(stop.what(), signal_exit_code(stop.signal()));
  } catch (const std::bad_alloc&) {
    return fail("out of memory; allow gpuvet more, or give it fewer nodes or results at a time",
                static_cast<int>(ExitCode::incomplete));
  } catch (const std::exception& error) {
    return fail(error.what(), static_cast<int>(ExitCode::incomplete));
  }
}

}  // namespace
}  // namespace gpuvet::cli

int main(int argc, char** argv) { return gpuvet::cli::dispatch(gpuvet::cli::take_arguments({argv + 1, argv + argc})); }
