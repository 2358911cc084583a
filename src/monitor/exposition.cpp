#include "monitor/exposition.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/environment.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace gpuvet::monitor {
namespace {

/// JSON's escapes are Prometheus's once no control character is left, and one byte of bad UTF-8 would lose the scrape.
std::string label(std::string_view name, std::string_view value) {
  return std::string(name) + '=' + dump_json(printable(value));
}

/// The series of one name. Without any, it writes nothing.
class Family {
 public:
  Family(std::string& page, std::string_view name, std::string_view type, std::string_view help)
      : page_(page), name_(name), heading_(fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type)) {}

  void add(std::string_view labels, std::optional<double> value, double scale = 1) {
    if (!value) return;
    page_ += std::exchange(heading_, {});
    page_ += fmt::format("{}{}{}{} {:.15g}\n", name_, labels.empty() ? "" : "{", labels, labels.empty() ? "" : "}",
                         *value * scale);
  }

 private:
  std::string& page_;
  std::string name_;
  std::string heading_;
};

void add_links(std::string& page, const HostSample& host, bool infiniband) {
  for (const auto& [way, traffic] : {std::pair{"receive", &LinkSample::received}, {"transmit", &LinkSample::sent}}) {
    Family family(page, fmt::format("gpuvet_{}_{}_bytes_total", infiniband ? "infiniband" : "network", way), "counter",
                  fmt::format("Bytes in the direction '{}'.", way));
    for (const LinkSample& link : host.links) {
      if (link.port.empty() == infiniband) continue;
      family.add(label("device", link.device) + (infiniband ? ',' + label("port", link.port) : ""),
                 (link.*traffic).bytes);
    }
  }
}

void add_host(std::string& page, const HostSample& host) {
  Family(page, "gpuvet_cpu_usage_ratio", "gauge", "Share of all CPUs that were busy.").add("", host.cpu_share);
  Family(page, "gpuvet_cpus", "gauge", "CPUs that are online.").add("", host.cpus);
  Family(page, "gpuvet_memory_used_bytes", "gauge", "Host memory that is not available.")
      .add("", host.memory_used_bytes);
  Family(page, "gpuvet_memory_size_bytes", "gauge", "All host memory.").add("", host.memory_total_bytes);
  add_links(page, host, false);
  add_links(page, host, true);
}

/// Releases of dcgm-exporter differ in how they spell the host's label, so both are given.
std::string labels_of(const GpuSample& gpu, const Sample& sample, const std::string& host, Spelling spelling) {
  return fmt::format("gpu=\"{0}\",{1},{2},device=\"{7}{0}\",{3},{4},{5},{6}", gpu.index, label("UUID", gpu.uuid),
                     label("pci_bus_id", gpu.bus_id),
                     label(spelling == Spelling::dcgm ? "modelName" : "model_name", gpu.name), label("hostname", host),
                     label("Hostname", host), label("DCGM_FI_DRIVER_VERSION", sample.driver_version),
                     gpu.is_amd ? "amdgpu" : "nvidia");
}

Family family_of(std::string& page, std::size_t place, Spelling spelling) {
  const QuantityNames& names = quantities.at(place);
  if (!names.is_counter) return {page, names.series, "gauge", names.help};
  if (spelling == Spelling::dcgm) return {page, names.series, "counter", names.help};
  if (place == place_of(Quantity::pcie_replays)) return {page, "gpuvet_gpu_pcie_replays_total", "counter", names.help};
  return {page, names.series, "untyped", names.help};
}

void add_gpus(std::string& page, const Sample& sample, Spelling spelling) {
  const std::string host = host_name();
  std::vector<std::string> labels(sample.gpus.size());
  std::ranges::transform(sample.gpus, labels.begin(),
                         [&](const GpuSample& gpu) { return labels_of(gpu, sample, host, spelling); });
  Family up(page, "gpuvet_gpu_up", "gauge", "1 if the GPU answered the driver's queries.");
  for (std::size_t gpu = 0; gpu < labels.size(); ++gpu) {
    if (!sample.gpus[gpu].is_withheld) up.add(labels[gpu], sample.gpus[gpu].problem.empty() ? 1 : 0);
  }
  for (std::size_t place = 0; place < quantities.size(); ++place) {
    if (quantities.at(place).series.empty()) continue;
    Family family = family_of(page, place, spelling);
    for (std::size_t gpu = 0; gpu < labels.size(); ++gpu) {
      family.add(labels[gpu], sample.gpus[gpu].values.all.at(place), quantities.at(place).scale);
    }
  }
}

}  // namespace

std::string exposition(const Sample* sample, Spelling spelling) {
  std::string page;
  const auto is_down = [](const GpuSample& gpu) { return !gpu.problem.empty() && !gpu.is_withheld; };
  const bool is_whole = sample != nullptr && sample->gpus_known && sample->problems.empty() &&
                        std::ranges::none_of(sample->gpus, is_down);
  Family(page, "gpuvet_monitor_up", "gauge", "1 if there is a fresh sample, and every source answered.")
      .add("", is_whole ? 1 : 0);
  if (sample == nullptr) return page;
  Family(page, "gpuvet_monitor_sample_timestamp_seconds", "gauge", "When these values were read.")
      .add("", sample->time);
  add_host(page, sample->host);
  add_gpus(page, *sample, spelling);
  return page;
}

}  // namespace gpuvet::monitor
