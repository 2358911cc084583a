#pragma once

// The parts of gpuvet-health. Any of them can block for good, in the driver, a card's firmware or the journal.

#include <functional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "machine/health.hpp"

namespace gpuvet::machine {

/// A process that has ended holds its GPU while the driver wipes its memory, which takes about a second for 80 GB.
inline constexpr Seconds time_to_leave{2};
inline constexpr Seconds between_looks{0.05};

struct Probe {
  /// Its check, part and GPU.
  HealthReading blank;
  /// For whoever finds it unanswered: "reading its ECC counts".
  std::string step;
  std::function<void(HealthReading&)> read;
};

/// Probes that are made in turn.
using ProbeChain = std::vector<Probe>;

/// A Prober's work is reported before it is done, so the reports are whole exactly when none of them is waiting.
class Prober {
 public:
  /// `report` is called from many threads.
  Prober(HealthPolicy policy, std::function<void(const HealthReading&)> report);

  const HealthPolicy& policy() const { return policy_; }
  /// Runs the probes that the policy does not skip on a thread of their own. A probe may start more.
  void start(ProbeChain chain) const;

 private:
  HealthPolicy policy_;
  std::function<void(const HealthReading&)> report_;
};

/// Starts a chain for each GPU, so that one that hangs hides no other.
Probe nvml_probe(const Prober& prober);
Probe amdgpu_probe(const Prober& prober);
/// Of the GPUs' and network adapters' paths to the CPU.
Probe pci_probe(const Prober& prober);
Probe infiniband_probe(const Prober& prober);
Probe kernel_log_probe();
Probe peermem_probe();

}  // namespace gpuvet::machine
