#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/verdict.hpp"
#include "machine/health.hpp"
#include "machine/inventory.hpp"

namespace gpuvet::judge {

using Findings = std::vector<Finding>;

/// A GPU, a network adapter, a port or the host.
struct HealthPart {
  /// As people name it: "GPU 3".
  std::string subject = "host";
  /// For Finding::device, and the part of its readings.
  std::string device = {};
  std::string serial = {};
  std::string address = {};
  std::string model = {};
  std::optional<int> index = {};
};

/// What the passive checks judge.
struct HealthScope {
  const machine::Inventory& inventory;
  const machine::Health& health;
  /// The cards that are ours in whole or in part, in NVML's order.
  std::vector<HealthPart> gpus;

  /// A PCI address may lack its function. Null if none of ours is there.
  const HealthPart* gpu_at(const std::string& address) const;
  /// Whether what happened at `time` is within the look-back.
  bool is_recent(double time) const { return time >= health.time - health.policy.look_back_s; }
  /// "5 min ago".
  std::string ago(double time) const;
  Finding finding(const HealthPart& part, const std::string& check, Status status, std::string code,
                  std::string message, std::string cause = {}, std::string action = {}) const;
};

HealthScope scope_of(const machine::Inventory& inventory, const machine::Health& health);

/// One check of one part.
struct HealthCase {
  const HealthScope* scope;
  std::string check;
  HealthPart part;
  /// If the part could not even be listed, the reading that says why.
  machine::HealthReading reading;

  /// Zero if absent.
  double number(const std::string& key) const { return reading.number(key).value_or(0); }
  Finding finding(Status status, std::string code, std::string message, std::string cause = {},
                  std::string action = {}) const;
};

using HealthCases = std::vector<HealthCase>;

// The cases of a check, by what it is of.
HealthCases host_cases(const HealthScope& scope, const std::string& check);
HealthCases gpu_cases(const HealthScope& scope, const std::string& check);
/// Each whole GPU or MIG slice.
HealthCases user_cases(const HealthScope& scope, const std::string& check);
/// Our GPUs and the RDMA adapters, as sysfs has them.
HealthCases pci_cases(const HealthScope& scope, const std::string& check);
HealthCases port_cases(const HealthScope& scope, const std::string& check);

/// Whether `--ib-ports` has the port, such as "mlx5_0:1", or its adapter.
bool names_port(const std::string& name, const std::string& port);

Finding with_figure(Finding finding, double value, double expected, std::string unit);
/// "40 s", "5 min" or "2.5 h".
std::string span_text(double seconds);

}  // namespace gpuvet::judge
