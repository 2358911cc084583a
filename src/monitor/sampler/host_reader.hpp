#pragma once

#include <vector>

#include "monitor/sample.hpp"
#include "monitor/sampler/counters.hpp"
#include "monitor/sampler/pacer.hpp"

namespace gpuvet::monitor {

/// The CPUs, the memory and the network interfaces.
class HostReader {
 public:
  explicit HostReader(Seconds window);
  HostSample read(const Occasion& occasion);

 private:
  void read_cpu();
  void read_memory();
  void read_network();

  OpenFile cpu_file_;
  OpenFile memory_file_;
  OpenFile network_file_;
  Rates cpu_rates_;
  Rates network_rates_;
  Pacer cpu_pacer_{pace::leading};
  Pacer memory_pacer_{pace::quick};
  Pacer network_pacer_{pace::quick};
  HostSample host_;
};

/// The ports of InfiniBand and RoCE adapters, whose traffic passes the kernel by. Reading a counter asks the adapter's
/// firmware, so it is slow and may hang.
class InfinibandReader {
 public:
  explicit InfinibandReader(Seconds window) : rates_(window) {}
  std::vector<LinkSample> read(const Occasion& occasion);

 private:
  struct Port {
    std::string device;
    std::string number;
    OpenFile received;
    OpenFile sent;
  };
  void find_ports();
  void read_ports();

  Rates rates_;
  Pacer finding_{pace::rare};
  Pacer reading_{pace::leading};
  std::vector<Port> ports_;
  std::vector<LinkSample> links_;
};

}  // namespace gpuvet::monitor
