#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "judge/health_rules.hpp"

namespace gpuvet::judge {
namespace {

using machine::HealthReading;

constexpr const char* cable = "Reseat or replace its cable and transceivers, and check the switch's port.";
constexpr const char* bad_signal = "The signal on its cable is poor.";

/// NVSentinel's limits.
constexpr std::array counter_rules{
    RiseRule{"link_downed", 0, 0, Status::fail, "ib-link-downed", "Losses of its link", bad_signal, cable},
    RiseRule{"local_link_integrity_errors", 0, 0, Status::fail, "ib-errors", "Link integrity errors", bad_signal,
             cable},
    RiseRule{"excessive_buffer_overrun_errors", 0, 0, Status::fail, "ib-errors", "Buffer overruns",
             "Flow control on its link has failed.", cable},
    RiseRule{"rnr_nak_retry_err", 0, 0, Status::fail, "ib-errors", "Connections given up on",
             "A receiver was not ready, however often it was asked.",
             "Check the other end, and the job that ran then."},
    RiseRule{"symbol_error", 120, 3600, Status::fail, "ib-errors", "Symbol errors", bad_signal, cable},
    RiseRule{"link_error_recovery", 5, 60, Status::warn, "ib-errors", "Link recoveries", bad_signal, cable},
    RiseRule{"port_rcv_errors", 10, 1, Status::warn, "ib-errors", "Bad packets received", bad_signal, cable},
    RiseRule{"port_xmit_discards", 100, 1, Status::warn, "ib-errors", "Packets discarded", "The fabric is congested.",
             "Look for congestion or a slow link further on."}};

struct FlapLimit {
  double flaps;
  double hours;
};
/// gpud's and Azure's.
constexpr std::array flap_limits{FlapLimit{3, 12}, FlapLimit{5, 24}};

/// These have only 4 to 16 bits, and stop when they are full.
constexpr std::array<std::pair<const char*, std::uint64_t>, 4> counter_ceilings{
    {{"link_downed", 255},
     {"local_link_integrity_errors", 15},
     {"excessive_buffer_overrun_errors", 15},
     {"symbol_error", 65535}}};

constexpr std::string_view was_active = "/ib-ports/active";

/// Whether the site has named it, or it shows any sign of a cable.
bool is_in_use(const machine::Health& health, const HealthReading& port) {
  return !health.policy.ib_ports.empty() || port.text("physical") == "LinkUp" || port.number("was_used") > 0 ||
         health.history.counters.contains(port.part + std::string(was_active));
}

/// An Ethernet port may be only for management or storage, unless the site has named it.
Findings capped(Findings findings, const machine::Health& health, const HealthReading& port) {
  if (!health.policy.ib_ports.empty() || port.text("layer") == "InfiniBand") return findings;
  for (Finding& finding : findings) {
    if (finding.status == Status::fail) finding.status = Status::warn;
  }
  return findings;
}

Findings unused(const HealthCase& port) {
  return {port.finding(Status::unchecked, "ib-port-unused", "Down since boot, so taken as unused.", "",
                       "If it should be up, name it in --ib-ports.")};
}

Finding port_down(const HealthCase& port) {
  const std::string physical = port.reading.text("physical");
  const std::string message = fmt::format("It is {} ({}), not ACTIVE.", port.reading.text("state"), physical);
  if (physical == "LinkUp") {
    return port.finding(Status::fail, "ib-port-down", message, "Its link is up, and no subnet manager has set it up.",
                        "Check the subnet manager with `sminfo`.");
  }
  return port.finding(Status::fail, "ib-port-down", message,
                      "Its cable, or the port at either end, has failed or is off.", cable);
}

Findings judge_rate(const HealthCase& port, const HealthCases& all) {
  const auto gbit = port.reading.number("gbit");
  const auto site_rate = port.scope->health.policy.ib_rate_gbit;
  if (!gbit)
    return {port.finding(site_rate ? Status::error : Status::unchecked, "unreadable", "Its rate is not shown.", "",
                         "Compare with `ibstat`.")};
  double best = 0;
  int faster = 0;
  int as_slow = 0;
  for (const HealthCase& other : all) {
    if (other.part.model != port.part.model || other.reading.text("layer") != port.reading.text("layer") ||
        other.reading.text("state") != "ACTIVE") {
      continue;
    }
    best = std::max(best, other.number("gbit"));
    ++(other.number("gbit") > *gbit ? faster : as_slow);
  }
  const double expected = site_rate.value_or(best);
  if (*gbit >= expected) return {port.finding(Status::pass, "healthy", fmt::format("Active at {:g} Gb/s.", *gbit))};
  // Several slower ports can be a storage network, but hardly one among many.
  const bool is_certain = site_rate || (as_slow == 1 && faster > 1);
  return {
      with_figure(port.finding(is_certain ? Status::fail : Status::warn, "ib-rate-low",
                               fmt::format("It runs at {:g} Gb/s, and {} {:g}.", *gbit,
                                           site_rate ? "the site expects" : "like ports here at", expected),
                               "Its link has trained to fewer lanes or a lower speed, or it is on a slower network.",
                               fmt::format("{} If it is meant, leave the port out of --ib-ports.", cable)),
                  *gbit, expected, "Gb/s")};
}

Findings judge_counts(const HealthCase& port) {
  for (const auto& [flaps, hours] : flap_limits) {
    const double count = rise_in(port, "link_downed", hours * 3600);
    if (count < flaps) continue;
    const std::string message = fmt::format("It has lost its link {:.0f} times in {:g} h.", count, hours);
    return {
        with_figure(port.finding(Status::fail, "ib-flapping", message, bad_signal, cable), count, flaps - 1, "events")};
  }
  Findings findings = judge_rises(port, counter_rules);
  for (const auto& [name, ceiling] : counter_ceilings) {
    const auto count = port.reading.counters.find(name);
    if (count == port.reading.counters.end() || count->second != ceiling) continue;
    findings.push_back(port.finding(Status::warn, "ib-counter-full", fmt::format("Its {} counter is full.", name),
                                    "It has had many errors, and further ones cannot be seen.",
                                    "Clear the counters with `perfquery -R`, and watch for more."));
  }
  return findings;
}

}  // namespace

Findings judge_port(const HealthCase& port, const HealthCases& all) {
  const machine::Health& health = port.scope->health;
  if (port.reading.text("state") == "ACTIVE") return capped(judge_rate(port, all), health, port.reading);
  if (is_in_use(health, port.reading)) return capped({port_down(port)}, health, port.reading);
  const auto is_active = [](const HealthCase& other) { return other.reading.text("state") == "ACTIVE"; };
  if (health.policy.required.contains(port.check) && std::ranges::none_of(all, is_active)) return {port_down(port)};
  return unused(port);
}

Findings judge_port_counters(const HealthCase& port, const HealthCases& /*all*/) {
  const machine::Health& health = port.scope->health;
  const HealthReading* state = health.find("ib-ports", port.reading.part);
  if (state == nullptr || !state->is_read()) return judge_counts(port);
  return is_in_use(health, *state) ? capped(judge_counts(port), health, *state) : unused(port);
}

Findings missing_ports(const HealthScope& scope) {
  const machine::Health& health = scope.health;
  const HealthReading* listing = health.find("infiniband", "");
  if (listing == nullptr || listing->state == HealthReading::State::waiting) return {};
  Findings findings;
  const auto expect = [&](const std::string& name, Status status, const char* message) {
    if (std::ranges::any_of(health.readings, [&](const HealthReading& one) { return names_port(name, one.part); }))
      return;
    findings.push_back(
        scope.finding({.subject = "port " + name, .device = name}, "ib-ports", status, "ib-port-missing", message,
                      "Its adapter has left the PCI bus, its driver is not loaded, or it has another name.",
                      "Compare `ibstat` with `lspci`, and read the kernel log."));
  };
  for (const std::string& name : health.policy.ib_ports) expect(name, Status::fail, "There is no such port.");
  for (const auto& [key, counter] : health.history.counters) {
    if (!health.policy.ib_ports.empty() || !key.ends_with(was_active) || !scope.is_recent(counter.time)) continue;
    expect(key.substr(0, key.size() - was_active.size()), Status::warn, "It was active earlier, and is gone.");
  }
  return findings;
}

Findings judge_peermem(const HealthCase& host, const HealthCases& /*all*/) {
  if (host.number("loaded") > 0) return {};
  if (host.number("dma_buf") > 0)
    return {host.finding(Status::pass, "healthy", "DMA-BUF can stand in for the module.")};
  const machine::Health& health = host.scope->health;
  const bool is_required = health.policy.required.contains(host.check);
  const bool has_ports = std::ranges::any_of(health.readings, [](const HealthReading& one) {
    return one.check == "ib-ports" && one.text("state") == "ACTIVE";
  });
  if (!is_required && (!has_ports || host.scope->gpus.empty())) {
    return {host.finding(Status::unchecked, "not-supported", "There is no RDMA port to link a GPU with.")};
  }
  return {host.finding(is_required ? Status::fail : Status::warn, "peermem-missing", "nvidia_peermem is not loaded.",
                       "Without it or DMA-BUF, network traffic to and from the GPUs is copied through the host.",
                       "Run `modprobe nvidia_peermem`.")};
}

}  // namespace gpuvet::judge
