#include "launch/workers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "launch/worker_vendor.hpp"
#include "machine/vendor.hpp"

namespace gpuvet::launch {
namespace {

constexpr std::size_t max_catalogue_bytes = 16 * mib;

Worker read_worker(const fs::path& file, bool built_in) {
  const auto document = parse_json(read_user_text(file, max_catalogue_bytes));
  if (!document) throw InputError("it is not valid JSON");
  Worker worker{.catalogue = catalogue_from_json(*document), .catalogue_file = file, .built_in = built_in};
  worker.executable = fs::absolute(file.parent_path() / worker.catalogue.executable);
  return worker;
}

/// On an AMD machine its workers run the benchmarks that NVIDIA's have too. The declarations stay, so that a suite is
/// planned alike on every machine.
void take_over(Worker& heir, Workers& workers) {
  if (vendor_of(heir) != machine::Vendor::amd || own_vendor() != machine::Vendor::amd) return;
  for (Worker& earlier : workers.all) {
    if (vendor_of(earlier) != machine::Vendor::nvidia) continue;
    std::vector<BenchmarkSpec>& offered = earlier.catalogue.benchmarks;
    for (BenchmarkSpec& benchmark : heir.catalogue.benchmarks) {
      const auto same = std::ranges::find(offered, benchmark.name, &BenchmarkSpec::name);
      if (same == offered.end()) continue;
      benchmark = std::move(*same);
      offered.erase(same);
    }
  }
}

void add_folder(Workers& workers, const fs::path& folder, bool built_in, std::string_view skipped = {}) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().extension() == ".json" && entry->path().stem() != skipped) files.push_back(entry->path());
  }
  if (error) {
    workers.warnings.push_back(fmt::format("cannot look for workers in {}: {}", folder.string(), error.message()));
  }
  std::sort(files.begin(), files.end());
  for (const fs::path& file : files) {
    try {
      if (!fs::is_regular_file(file, error)) throw InputError("it is not a plain file");
      Worker worker = read_worker(file, built_in);
      take_over(worker, workers);
      std::erase_if(worker.catalogue.benchmarks,
                    [&](const BenchmarkSpec& benchmark) { return workers.offering(benchmark.name) != nullptr; });
      workers.all.push_back(std::move(worker));
    } catch (const InputError& problem) {
      workers.warnings.push_back(fmt::format("skipping the catalogue {}: {}", file.string(), problem.what()));
    }
  }
}

Workers discover(const std::string& path, std::string_view skipped) {
  Workers workers;
  for (const std::string& folder : split(environment_variable("GPUVET_WORKER_PATH").value_or(path), ':')) {
    if (!folder.empty()) add_folder(workers, folder, false);
  }
  add_folder(workers, libexec_folder(), true, skipped);
  return workers;
}

}  // namespace

const Worker* Workers::offering(std::string_view benchmark) const {
  for (const Worker& worker : all) {
    for (const BenchmarkSpec& offered : worker.catalogue.benchmarks) {
      if (offered.name == benchmark) return &worker;
    }
  }
  return nullptr;
}

std::vector<BenchmarkSpec> Workers::benchmarks() const {
  std::vector<BenchmarkSpec> specs;
  for (const Worker& worker : all) {
    specs.insert(specs.end(), worker.catalogue.benchmarks.begin(), worker.catalogue.benchmarks.end());
  }
  std::sort(specs.begin(), specs.end(), [](const auto& left, const auto& right) { return left.name < right.name; });
  return specs;
}

Workers discover_workers(const std::string& path) { return discover(path, {}); }

Workers discover_workers_but_torch() { return discover({}, "torch"); }

}  // namespace gpuvet::launch
