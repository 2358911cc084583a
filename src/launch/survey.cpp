#include "launch/survey.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <system_error>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/kept_process.hpp"
#include "protocol/events.hpp"

namespace gpuvet::launch {
namespace {

/// Long enough to learn how the survey ended; one stuck in the driver is left behind.
constexpr Seconds time_to_die{0.3};

void take_line(const std::string& line, std::optional<machine::Inventory>& latest) {
  const auto document = parse_json(line);
  if (!document) return;  // A library's chatter, or a line cut off.
  try {
    latest = machine::inventory_from_json(*document);
  } catch (const InputError&) {
    return;
  }
}

/// Gives how the survey ended, as a clause.
std::string run_survey(Seconds limit, Interrupts& interrupts, std::optional<machine::Inventory>& latest) {
  const Clock::time_point deadline = after(limit);
  const Descriptor nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!nothing.is_open()) throw_errno("cannot open /dev/null");
  Pipe output = make_pipe();
  make_nonblocking(output.read);
  KeptProcess process({.arguments = {(libexec_folder() / "gpuvet-survey").string()},
                       .descriptors = {{0, nothing.get()}, {1, output.write.get()}, {2, nothing.get()}}});
  output.write.close();

  LineReader lines(max_event_bytes);
  while (output.read.is_open() && Clock::now() < deadline && !interrupts.signal()) {
    interrupts.wait({{output.read.get(), POLLIN, 0}}, deadline);
    if (lines.fill(output.read.get()) == LineReader::State::ended) output.read.close();
    while (const auto line = lines.next()) take_line(*line, latest);
    if (latest && latest->unfinished.empty()) break;  // Letting go of the driver can hang too.
  }
  const bool timed_out = Clock::now() >= deadline;

  if (output.read.is_open()) process.kill();
  for (const auto until = after(time_to_die); !process.is_gone() && Clock::now() < until; process.update()) {
    interrupts.wait({{process.descriptor(), POLLIN, 0}}, until);
  }
  if (!process.start_error().empty()) return "could not be run: " + process.start_error();
  const auto status = process.wait_status();
  return timed_out || !status ? "gave no answer in time" : describe_wait_status(*status);
}

}  // namespace

machine::Inventory survey(Seconds limit, Interrupts& interrupts) {
  std::optional<machine::Inventory> latest;
  std::string ending;
  try {
    ending = run_survey(limit, interrupts, latest);
  } catch (const std::system_error& error) {
    ending = fmt::format("could not be run: {}", error.what());
  }
  if (latest) return *latest;
  return {.node = host_name(), .unfinished = "starting gpuvet-survey, which " + ending};
}

std::string why_no_gpu(const machine::Inventory& inventory) {
  if (!inventory.unfinished.empty()) return "the survey of the machine stopped while " + inventory.unfinished;
  std::vector<std::string> reasons;
  if (!inventory.driver.installed) {
    reasons.emplace_back("no NVIDIA driver is installed");
  } else {
    for (const std::string& problem : {inventory.driver.nvml_problem, inventory.driver.cuda_problem}) {
      if (!problem.empty()) reasons.push_back(problem);
    }
  }
  if (!inventory.absent.empty()) {
    const machine::AbsentGpu& first = inventory.absent.front();
    const std::size_t more = inventory.absent.size() - 1;
    reasons.push_back(fmt::format("GPU {} cannot be used, since {}{}",
                                  first.pci_address.empty() ? first.uuid : first.pci_address, first.detail,
                                  more == 0 ? "" : fmt::format(" (nor can {} more)", more)));
  }
  return reasons.empty() ? "the driver shows none" : join(reasons, "; ");
}

}  // namespace gpuvet::launch
