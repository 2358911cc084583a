#include "machine/health_reader.hpp"

#include <thread>
#include <utility>

#include "base/units.hpp"

namespace gpuvet::machine {
namespace {

HealthReading waiting(HealthReading blank, std::string step) {
  blank.state = HealthReading::State::waiting;
  blank.reason = std::move(step);
  return blank;
}

HealthReading answer_of(const Probe& probe) {
  const auto start = Clock::now();
  HealthReading reading = probe.blank;
  probe.read(reading);
  reading.seconds = since(start).count();
  return reading;
}

}  // namespace

Prober::Prober(HealthPolicy policy, std::function<void(const HealthReading&)> report)
    : policy_(std::move(policy)), report_(std::move(report)) {}

void Prober::start(ProbeChain chain) const {
  std::erase_if(chain, [&](const Probe& probe) { return policy_.skipped.contains(probe.blank.check); });
  for (const Probe& probe : chain) report_(waiting(probe.blank, ""));
  // Nobody joins a thread that may never return. If one throws, the program ends, and that is reported as a crash.
  std::thread([this, probes = std::move(chain)] {
    for (const Probe& probe : probes) {
      report_(waiting(probe.blank, probe.step));
      report_(answer_of(probe));
    }
  }).detach();
}

}  // namespace gpuvet::machine
