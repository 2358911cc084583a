#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "machine/health_reader.hpp"
#include "machine/kernel_log.hpp"
#include "machine/sysroot.hpp"

namespace gpuvet::machine {
namespace {

/// /dev/kmsg gives a record at a time, of up to 8 KiB, and refuses a smaller buffer.
constexpr std::size_t buffer_bytes = 64 * kib;

struct Record {
  double time;
  std::string message;
};

/// None on an error, which errno names.
std::optional<std::string> read_to_end(const Descriptor& source) {
  std::string text;
  std::string buffer(buffer_bytes, '\0');
  for (;;) {
    const ssize_t count = ::read(source.get(), buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno == EAGAIN)) return text;
    if (count > 0) text.append(buffer, 0, static_cast<std::size_t>(count));
    // EPIPE says that records were overwritten, and the next read goes on after them.
    if (count < 0 && errno != EINTR && errno != EPIPE) return std::nullopt;
  }
}

/// From lines like "4,1021,5140900,-;message": priority, sequence number, microseconds and flags.
std::vector<Record> kmsg_records(const std::string& text) {
  std::vector<Record> records;
  for (const std::string& line : split(text, '\n')) {
    const auto end = line.find(';');
    const std::vector<std::string> fields = split(std::string_view(line).substr(0, end), ',');
    const auto microseconds = fields.size() < 4 || end == std::string::npos ? std::nullopt : parse_number(fields[2]);
    if (microseconds) records.push_back({*microseconds / mega, line.substr(end + 1)});
  }
  return records;
}

/// From lines like "[ 5.140900] message", with "host kernel: " before the message in the journal's.
std::vector<Record> stamped_records(const std::string& text, std::string_view before_message) {
  std::vector<Record> records;
  for (const std::string_view line : split(text, '\n')) {
    const auto end = line.find(']');
    const auto message = line.find(before_message);
    if (line.starts_with(' ') && !records.empty()) records.push_back({records.back().time, std::string(trim(line))});
    if (!line.starts_with('[') || end == std::string_view::npos || message == std::string_view::npos) continue;
    if (const auto time = parse_number(trim(line.substr(1, end - 1)))) {
      records.push_back({*time, std::string(line.substr(message + before_message.size()))});
    }
  }
  return records;
}

/// Empty if the system has no such program, or it fails. A prolog has no PATH.
std::string output_of(std::vector<std::string> arguments) {
  for (const char* folder : {"/usr/bin", "/bin"}) {
    const fs::path program = system_path(folder) / arguments.front();
    if (::access(program.c_str(), X_OK) != 0) continue;
    arguments.front() = program;
    try {
      Pipe output = make_pipe();
      const pid_t child = spawn({.arguments = arguments,
                                 .environment = {{"LC_ALL", "C"}, {"SYSTEMD_COLORS", "0"}},
                                 .descriptors = {{STDOUT_FILENO, output.write.get()}}});
      output.write.close();
      const auto text = read_to_end(output.read);
      output.read.close();
      return wait_for(child) == 0 ? text.value_or("") : "";
    } catch (const std::system_error&) {
      break;
    }
  }
  return {};
}

std::vector<Record> read_records(HealthReading& reading) {
  reading.texts["source"] = "/dev/kmsg";
  const Descriptor kmsg(::open(system_path("/dev/kmsg").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  const auto text = kmsg.is_open() ? read_to_end(kmsg) : std::nullopt;
  const std::string problem = text ? "it is empty" : lower_case(std::generic_category().message(errno));
  std::vector<Record> records = kmsg_records(text.value_or(""));
  if (records.empty()) {
    // A container can have the system call without the device.
    reading.texts["source"] = "dmesg";
    records = stamped_records(output_of({"dmesg"}), "] ");
  }
  if (records.empty()) {
    // Members of the groups adm and systemd-journal may read this where they may not read the kernel's own.
    reading.texts["source"] = "journalctl";
    records = stamped_records(
        output_of({"journalctl", "--dmesg", "--quiet", "--no-pager", "--output=short-monotonic", "--lines=20000"}),
        " kernel: ");
  }
  if (records.empty()) reading.reason = "/dev/kmsg cannot be read: " + problem;
  if (!records.empty() && records.front().message.starts_with("Starting gVisor")) {
    reading.reason = "the sandbox's kernel log is made up";
    records.clear();
  }
  return records;
}

void read_kernel_log(HealthReading& reading) {
  const std::vector<Record> records = read_records(reading);
  if (records.empty()) {
    reading.state = HealthReading::State::unreadable;
    reading.texts.clear();
    return;
  }
  LogScanner scanner;
  for (const Record& record : records) scanner.scan(record.time, record.message);
  reading.events = scanner.events();
  reading.numbers = {{"first_time", records.front().time}, {"last_time", records.back().time}};
}

}  // namespace

Probe kernel_log_probe() { return {{.check = "xid"}, "reading the kernel log", read_kernel_log}; }

}  // namespace gpuvet::machine
