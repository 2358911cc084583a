// Prints passive health readings as JSON lines, each replacing any earlier one of the same check and part. It is a
// program of its own because a driver call can hang for good, and then the lines that are left waiting say where.

#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <set>
#include <tuple>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "machine/health_reader.hpp"
#include "machine/vendor.hpp"

namespace gpuvet::machine {
namespace {

[[noreturn]] void read_health(const HealthPolicy& policy) {
  const bool is_amd = gpu_vendor() == Vendor::amd;
  std::mutex mutex;
  std::condition_variable answered;
  std::set<std::tuple<std::optional<int>, std::string, std::string>> waiting;
  const Prober prober(policy, [&](const HealthReading& reading) {
    const std::string line = dump_json(to_json(reading)) + '\n';
    const std::scoped_lock lock(mutex);
    write_all(STDOUT_FILENO, line, "standard output");
    if (reading.state == HealthReading::State::waiting) {
      waiting.emplace(reading.gpu, reading.part, reading.check);
    } else {
      waiting.erase({reading.gpu, reading.part, reading.check});
      answered.notify_one();
    }
  });
  prober.start({{{.check = "reader"}, "starting gpuvet-health", [&](HealthReading&) {
                   prober.start({is_amd ? amdgpu_probe(prober) : nvml_probe(prober)});
                   prober.start({kernel_log_probe()});
                   prober.start({peermem_probe(), pci_probe(prober)});
                   prober.start({infiniband_probe(prober)});
                 }}});
  std::unique_lock lock(mutex);
  answered.wait(lock, [&] { return waiting.empty(); });
  std::_Exit(static_cast<int>(ExitCode::ok));  // No destructor may run under the threads.
}

}  // namespace
}  // namespace gpuvet::machine

int main(int argc, char** argv) {
  using namespace gpuvet;
  try {
    const auto policy = argc == 2 ? parse_json(argv[1]) : std::nullopt;
    if (argc > 1 && !policy) throw InputError("the only argument is a policy in JSON");
    machine::read_health(policy ? machine::health_policy_from_json(*policy) : machine::HealthPolicy{});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpuvet-health: %s\n", error.what());
    const bool is_bad_input = dynamic_cast<const InputError*>(&error) != nullptr;
    return static_cast<int>(is_bad_input ? ExitCode::bad_input : ExitCode::incomplete);
  }
}
