#include "partition/sweep/mps_daemon.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/search_path.hpp"
#include "base/temporary_folder.hpp"
#include "base/text.hpp"
#include "protocol/last_will.hpp"

namespace gpuvet::sweep {
namespace {

constexpr const char* control_name = "nvidia-cuda-mps-control";

constexpr Seconds time_to_start{10};
constexpr Seconds time_to_answer{5};
/// Its server lets go of the GPU first.
constexpr Seconds time_to_quit{10};
constexpr Seconds time_to_die{2};

/// A socket's whole path has 107 bytes, and the daemon fails without a word of why if its own do not fit.
constexpr std::size_t longest_temporary_folder = 48;

fs::path make_folder() {
  std::string parent = environment_variable("TMPDIR").value_or("");
  if (!parent.starts_with('/') || parent.size() > longest_temporary_folder) parent = "/tmp";
  return make_temporary_folder(parent, "mps");
}

Descriptor open_file(const fs::path& path, int flags) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, 0600));
  if (!file.is_open()) throw_errno("cannot open " + path.string());
  return file;
}

/// Takes the folder and the control program. It has the keeper remove the folder, which gpuvet cannot after a SIGKILL,
/// and runs the daemon in the foreground, where the keeper knows of its end.
std::string start_script() {
  return fmt::format(
      R"(case $(readlink "${0}") in /memfd:{1}*) printf '%s\0' rm -rf -- "$1" >"${0}" ;; esac; exec "$2" -f)",
      last_will_variable, last_will_name);
}

/// The lines that are numbers; the others are messages.
std::vector<std::int64_t> ids_in(const std::string& answer) {
  std::vector<std::int64_t> ids;
  for (const std::string& line : split(answer, '\n')) {
    if (const auto id = parse_integer(trim(line))) ids.push_back(*id);
  }
  return ids;
}

}  // namespace

MpsDaemon::MpsDaemon(const std::string& gpu_uuid, launch::Interrupts& interrupts) : interrupts_(interrupts) {
  const auto control = find_on_path(control_name);
  if (!control) {
    throw std::runtime_error(fmt::format("{} is not on PATH; it comes with the driver's utilities", control_name));
  }
  control_ = *control;
  folder_ = make_folder();
  try {
    start(gpu_uuid);
  } catch (const std::exception&) {
    stop();
    throw;
  }
}

void MpsDaemon::start(const std::string& gpu_uuid) {
  const Descriptor nothing = open_file("/dev/null", O_RDONLY);
  // Open here too, so that it can be read when the keeper has removed the folder.
  const Descriptor output = open_file(folder_ / "output", O_RDWR | O_CREAT | O_APPEND);
  daemon_.emplace(Command{.arguments = {"/bin/sh", "-c", start_script(), "sh", folder_, control_},
                          .environment = {{mps_pipe_variable, folder_},
                                          {"CUDA_MPS_LOG_DIRECTORY", folder_},
                                          {"CUDA_VISIBLE_DEVICES", gpu_uuid}},
                          .descriptors = {{0, nothing.get()}, {1, output.get()}, {2, output.get()}},
                          .withheld = {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"}});
  for (const auto deadline = after(time_to_start); Clock::now() < deadline && !interrupts_.signal();) {
    if (await_end(*daemon_, Seconds(0.02))) break;
    // The control program's status does not always tell that it found no daemon, but a number does.
    if (parse_number(trim(ask("get_default_active_thread_percentage").value_or("")))) return;
  }
  std::string text(4 * kib, '\0');
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(::pread(output.get(), text.data(), text.size(), 0), 0)));
  const std::string last_line = split(trim(text), '\n').back();
  const auto status = daemon_->wait_status();
  throw std::runtime_error(fmt::format("the MPS daemon {}{}", status ? describe_wait_status(*status) : "gave no answer",
                                       last_line.empty() ? "" : "; its last output: " + printable(last_line)));
}

bool MpsDaemon::await_end(launch::KeptProcess& process, Seconds limit) {
  const auto deadline = after(limit);
  for (process.update(); !process.is_gone() && Clock::now() < deadline; process.update()) {
    interrupts_.wait({{process.descriptor(), POLLIN, 0}}, deadline);
  }
  return process.is_gone();
}

std::optional<std::string> MpsDaemon::ask(const std::string& command) {
  Pipe input = make_pipe();
  const Pipe output = make_pipe();
  write_all(input.write.get(), command + '\n', "to the MPS control program");
  input.write.close();
  launch::make_nonblocking(output.read);
  launch::KeptProcess process(
      {.arguments = {control_},
       .environment = {{mps_pipe_variable, folder_}, {"CUDA_MPS_LOG_DIRECTORY", folder_}},
       .descriptors = {{0, input.read.get()}, {1, output.write.get()}, {2, output.write.get()}}});
  if (!await_end(process, time_to_answer) || process.wait_status() != 0) return std::nullopt;
  std::string answer(16 * kib, '\0');
  answer.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::read(output.read.get(), answer.data(), answer.size()), 0)));
  return answer;
}

std::optional<std::vector<std::int64_t>> MpsDaemon::clients() {
  const auto servers = ask("get_server_list");
  if (!servers) return std::nullopt;
  std::vector<std::int64_t> all;
  for (const std::int64_t server : ids_in(*servers)) {
    const auto listed = ask(fmt::format("get_client_list {}", server));
    if (!listed) return std::nullopt;
    for (const std::int64_t client : ids_in(*listed)) all.push_back(client);
  }
  return all;
}

void MpsDaemon::stop() noexcept {
  try {
    if (daemon_ && !await_end(*daemon_, Seconds(0))) {
      ask("quit");
      if (!await_end(*daemon_, time_to_quit)) daemon_->kill();
      await_end(*daemon_, time_to_die);
    }
  } catch (const std::system_error&) {
    daemon_.reset();  // Its keeper kills it.
  }
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

}  // namespace gpuvet::sweep
