#include "launch/tools.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/kept_process.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::launch {
namespace {

/// `lspci -vvv` prints about 1 MiB on the largest machines.
constexpr std::size_t most_output_bytes = 16 * mib;
/// Lets those that were killed be gone when we are; one stuck in the kernel is left behind.
constexpr Seconds time_to_vanish{0.2};

std::string search_path() {
  std::vector<std::string> folders = split(environment_variable("PATH").value_or(""), ':');
  // Such an entry would run whatever lies in the working folder, perhaps as root.
  std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
  for (const char* usual : {"/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin",
                            "/opt/slurm/bin", "/opt/rocm/bin"}) {
    folders.push_back(machine::system_path(usual));
  }
  return join(folders, ":");
}

class RunningTool {
 public:
  explicit RunningTool(const std::vector<std::string>& arguments) {
    try {
      start(arguments);
    } catch (const std::system_error& error) {
      result_.problem = std::string("could not be run: ") + error.what();
    }
  }

  bool is_running() const { return process_ && (!process_->is_gone() || output_.is_open() || errors_.is_open()); }

  void add_descriptors(std::vector<pollfd>& watched) const {
    if (!is_running()) return;
    for (const int number : {process_->descriptor(), output_.get(), errors_.get()}) {
      watched.push_back({number, POLLIN, 0});
    }
  }

  void update() {
    if (!is_running()) return;
    take(output_, result_.output);
    take(errors_, result_.errors);
    process_->update();
    if (result_.output.size() + result_.errors.size() > most_output_bytes) stop("printed too much");
  }

  void stop(const char* problem) {
    if (!is_running() || result_.cut_short) return;
    result_.problem = problem;
    result_.cut_short = true;
    output_.close();
    errors_.close();
    process_->kill();
  }

  ToolResult finish() {
    if (result_.problem.empty()) result_.problem = ending();
    return std::move(result_);
  }

 private:
  void start(const std::vector<std::string>& arguments) {
    const Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
    if (!nothing.is_open()) throw_errno("cannot open /dev/null");
    Pipe output = make_pipe();
    Pipe errors = make_pipe();
    make_nonblocking(output.read);
    make_nonblocking(errors.read);
    process_ = std::make_unique<KeptProcess>(
        Command{.arguments = arguments,
                .environment = {{"PATH", search_path()}, {"LC_ALL", "C"}},
                .descriptors = {{0, nothing.get()}, {1, output.write.get()}, {2, errors.write.get()}}});
    output_ = std::move(output.read);
    errors_ = std::move(errors.read);
  }

  static void take(Descriptor& pipe, std::string& text) {
    if (!pipe.is_open()) return;
    std::array<char, 64 * kib> bytes{};
    const ssize_t count = ::read(pipe.get(), bytes.data(), bytes.size());
    if (count > 0) text.append(bytes.data(), static_cast<std::size_t>(count));
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) pipe.close();
  }

  std::string ending() const {
    if (process_->start_error() == std::generic_category().message(ENOENT)) return "was not found";
    if (!process_->start_error().empty()) return "could not be run: " + process_->start_error();
    const auto status = process_->wait_status();
    if (!status) return "was killed";
    return *status == 0 ? "" : describe_wait_status(*status);
  }

  std::unique_ptr<KeptProcess> process_;
  Descriptor output_;
  Descriptor errors_;
  ToolResult result_;
};

void attend(std::vector<RunningTool>& tools, Clock::time_point until, Interrupts& interrupts, bool heed_signals) {
  while (std::ranges::any_of(tools, &RunningTool::is_running) && Clock::now() < until &&
         !(heed_signals && interrupts.signal())) {
    std::vector<pollfd> watched;
    for (const RunningTool& tool : tools) tool.add_descriptors(watched);
    interrupts.wait(watched, until);
    for (RunningTool& tool : tools) tool.update();
  }
}

}  // namespace

std::string ToolResult::explanation() const {
  const std::string_view said = trim(errors.empty() && !cut_short ? output : errors);
  return said.empty() ? problem : problem + ": " + printable(said.substr(0, said.find('\n')));
}

std::vector<ToolResult> run_tools(const std::vector<std::vector<std::string>>& commands, Clock::time_point deadline,
                                  Interrupts& interrupts) {
  std::vector<RunningTool> tools(commands.begin(), commands.end());
  attend(tools, deadline, interrupts, true);
  for (RunningTool& tool : tools) tool.stop(interrupts.signal() ? "was interrupted" : "gave no answer in time");
  attend(tools, after(time_to_vanish), interrupts, false);
  std::vector<ToolResult> results(tools.size());
  std::ranges::transform(tools, results.begin(), &RunningTool::finish);
  return results;
}

}  // namespace gpuvet::launch
