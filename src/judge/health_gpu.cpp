#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "judge/causes.hpp"
#include "judge/health_rules.hpp"

namespace gpuvet::judge {
namespace {

/// DCGM's limits.
constexpr double many_uncorrectable_rows = 512;
constexpr double too_many_retired_pages = 63;
/// SuperBench's authors found that cards with more are often slow.
constexpr double most_correctable_rows = 10;

constexpr const char* cooling = "Check the fans, the airflow or coolant, and the heat sink.";
constexpr const char* power = "Check the power supplies and the card's power cables, and read the BMC's event log.";
constexpr const char* bad_memory = "Its memory lost data, and what it was computing then cannot be trusted.";

constexpr std::array ecc_rules{
    RiseRule{"aggregate", 0, 0, Status::fail, "ecc-uncorrectable", "Uncorrectable ECC errors", bad_memory, reset_gpu},
    RiseRule{"volatile", 0, 0, Status::fail, "ecc-uncorrectable", "Uncorrectable ECC errors", bad_memory, reset_gpu}};

/// A drained GPU cools and draws little, so these count for the whole look-back. The last limit is gpud's.
constexpr std::array slowdown_rules{
    RiseRule{"thermal", 0, 0, Status::fail, "overheating", "Emergency slowdowns for heat",
             "It reached the temperature at which the hardware halves its clock.", cooling},
    RiseRule{"power_brake", 0, 0, Status::fail, "power-brake", "Slowdowns by the power brake",
             "The machine's power supply told it to halve its clock.", power},
    RiseRule{"slowdown", 5, 600, Status::fail, "hardware-slowdown", "Hardware slowdowns",
             "Heat or its power supply keeps making it halve its clock.", power}};

}  // namespace

Findings judge_ecc(const HealthCase& gpu, const HealthCases& /*all*/) {
  // The volatile count starts at zero with the driver, so it is itself a rise, and one that no reset has followed.
  if (const double count = gpu.number("uncorrected"); count > 0) {
    const std::string blocks = gpu.reading.text("blocks");
    const std::string message = blocks.empty()
                                    ? fmt::format("Uncorrectable ECC errors since its last reset: {:.0f}.", count)
                                    : fmt::format("Uncorrectable errors since amdgpu was loaded: {}.", blocks);
    const char* const action = blocks.empty() ? reset_gpu : "Reboot; if it recurs, have the card replaced.";
    return {
        with_figure(gpu.finding(Status::fail, "ecc-uncorrectable", message, bad_memory, action), count, 0, "events")};
  }
  if (const auto broken = broken_rule(gpu, ecc_rules)) return {*broken};
  return {};
}

Findings judge_sram(const HealthCase& gpu, const HealthCases& /*all*/) {
  if (gpu.number("exceeded") == 0) return {};
  return {gpu.finding(Status::fail, "sram-threshold", "Its SRAM errors have passed NVIDIA's threshold.",
                      "Caches and registers keep failing, and they have no spares.", replace_card)};
}

Findings judge_remap(const HealthCase& gpu, const HealthCases& /*all*/) {
  const auto counted = [&](Status status, const char* code, const char* key, double most, const char* unit,
                           const char* what, const char* action) -> Findings {
    const std::string message = fmt::format("It has {:.0f} {} {}.", gpu.number(key), unit, what);
    return {with_figure(gpu.finding(status, code, message, "Its memory is wearing out.", action), gpu.number(key), most,
                        unit)};
  };
  if (gpu.number("failed") > 0 && gpu.number("bad_pages") > 0) {
    return {gpu.finding(Status::fail, "remap-failed", "A bad page of its memory could not be taken out of use.",
                        "The driver could not reserve it.",
                        "Reboot; if it is still in use then, have the card replaced.")};
  }
  if (gpu.number("failed") > 0) {
    return {gpu.finding(Status::fail, "remap-failed", "A faulty memory row could not be remapped.",
                        "That memory bank has no spare row left, or its spare failed too.", replace_card)};
  }
  if (gpu.number("retired_pages") >= too_many_retired_pages) {
    return counted(Status::fail, "retired-pages", "retired_pages", too_many_retired_pages - 1, "pages",
                   "of memory retired", replace_card);
  }
  if (gpu.number("pending") > 0) {
    return {gpu.finding(Status::fail, "remap-pending", "Faulty memory is waiting to be taken out of use.",
                        "It had an ECC error, and the repair takes effect only at a reset.",
                        "Reset the GPU or reboot.")};
  }
  if (gpu.number("uncorrectable") >= many_uncorrectable_rows) {
    return counted(Status::warn, "remap-many", "uncorrectable", many_uncorrectable_rows - 1, "rows",
                   "remapped after uncorrectable errors", "Plan to replace the card.");
  }
  if (gpu.number("correctable") > most_correctable_rows) {
    return counted(Status::warn, "remap-many", "correctable", most_correctable_rows, "rows",
                   "remapped after correctable errors", "Such cards are often slow; measure it with `gpuvet check`.");
  }
  return {};
}

Findings judge_recovery(const HealthCase& gpu, const HealthCases& /*all*/) {
  // By nvmlDeviceGpuRecoveryAction_t.
  constexpr std::array actions{"", "Reset the GPU.", "Reboot the machine.",
                               "Stop all work between the GPUs, and check again.",
                               "Let its work finish, and reset the GPU."};
  const double action = gpu.number("action");
  if (action <= 0) return {};
  return {gpu.finding(Status::fail, "recovery-needed", "The driver says that it needs recovery.",
                      "It had an error that the driver cannot undo by itself.",
                      action < actions.size() ? actions.at(static_cast<std::size_t>(action))
                                              : "Read its recovery action in `nvidia-smi -q`.")};
}

Findings judge_clocks(const HealthCase& gpu, const HealthCases& /*all*/) {
  using namespace clock_event;
  if (const auto broken = broken_rule(gpu, slowdown_rules)) return {*broken};
  const auto events = static_cast<std::uint64_t>(gpu.number("events"));
  if ((events & clock_event::hardware_slowdown) != 0) {
    return {gpu.finding(Status::warn, "hardware-slowdown", "The hardware has cut its clock.",
                        "It is too hot, or draws more than its power supply allows.", power)};
  }
  if ((events & software_thermal) != 0) {
    return {gpu.finding(Status::warn, "overheating", "Heat is slowing it.",
                        "The GPU or its memory is at its highest working temperature.", cooling)};
  }
  if ((events & (application_clocks | sync_boost | display_clocks)) == 0) return {};
  return {gpu.finding(Status::pass, "clocks-set", "A setting holds its clocks down.")};
}

Findings judge_processes(const HealthCase& gpu, const HealthCases& /*all*/) {
  const std::vector<GpuProcess>& processes = gpu.reading.processes;
  const auto users = possible_users(
      {.used_memory_bytes = static_cast<std::uint64_t>(gpu.number("used_bytes")), .processes = processes}, processes);
  if (!users) return {};
  if (!gpu.scope->health.policy.expect_idle) return {gpu.finding(Status::pass, "gpu-in-use", "In use.", users->cause)};
  const auto is_worker = [](const GpuProcess& process) {
    return split(process.name, '/').back().starts_with("gpuvet-");
  };
  if (!processes.empty() && std::ranges::all_of(processes, is_worker)) {
    return {gpu.finding(Status::warn, "own-test-running", "One of gpuvet's own tests is still on it.",
                        fmt::format("Its worker has pid {}.", processes.front().pid),
                        "Let it finish. If no gpuvet is running, it is stuck in the driver: reset the GPU.")};
  }
  return {gpu.finding(Status::fail, "gpu-busy", "It should be idle, and is not.", users->cause, users->action)};
}

}  // namespace gpuvet::judge
