#include "judge/weights/recorded.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::weights {
namespace {

using judge::Finding;
using judge::Status;
using results::FleetMetric;
using results::is_missing;
using results::NodeDetails;

/// A larger number in a name is no GPU's.
constexpr std::int64_t most_gpus = 1024;

struct Source {
  Resource resource;
  /// A later tier is used only if more GPUs have it, and no job of the first has failed.
  int tier;
  const char* benchmark;
  /// As a shell wildcard.
  const char* metric;
  const char* unit;
};

/// The most telling first. Those in capitals are from SuperBench's first releases.
constexpr std::array<Source, 11> sources{{{Resource::compute, 0, "gemm-flops", "bf16_tc_flops", "GFLOPS"},
                                          {Resource::compute, 0, "gemm-flops", "bf16_tc_burst_flops", "GFLOPS"},
                                          {Resource::compute, 0, "gemm-flops", "BF16_TC", "GFLOPS"},
                                          {Resource::compute, 1, "tensor-flops", "sustained_flops", "TFLOPS"},
                                          {Resource::compute, 1, "tensor-flops", "burst_flops", "TFLOPS"},
                                          {Resource::memory, 0, "gpu-stream", "STREAM_TRIAD_*_block_512_bw", "GB/s"},
                                          {Resource::memory, 0, "gpu-stream", "STREAM_TRIAD_*_bw", "GB/s"},
                                          {Resource::memory, 0, "gpu-stream", "STREAM_*_bw", "GB/s"},
                                          {Resource::memory, 1, "mem-bw", "d2d_bw", "GB/s"},
                                          {Resource::memory, 1, "mem-bw", "D2D_Mem_BW", ""},
                                          {Resource::memory, 1, "gpu-copy-bw", "gpu*_to_gpu*_by_*_bw", "GB/s"}}};

/// Where the return code 3 means wrong answers of a GPU.
constexpr std::array<std::string_view, 10> verifying{"gemm-flops", "cublaslt-gemm", "tensor-flops", "gpu-stream",
                                                     "gpu-exact",  "gpu-memtest",   "gpu-burn",     "gpu-copy-bw",
                                                     "mem-bw",     "nvbandwidth"};

std::optional<std::size_t> small_number(std::string_view text) {
  const auto number = parse_integer(text);
  return number && *number >= 0 && *number < most_gpus ? std::optional<std::size_t>(*number) : std::nullopt;
}

/// "<key>[/<run>]/<metric>[:<job>]"
struct Column {
  const FleetMetric* values;
  std::string key;
  std::string benchmark;
  /// Without a GPU's number, which is then `gpu`.
  std::string metric;
  std::optional<std::size_t> job = {};
  std::optional<std::size_t> gpu = {};
};

/// False if it names a copy between two GPUs.
bool take_out_gpu(Column& column) {
  std::vector<std::string> words = split(column.metric, '_');
  if (matches_whole(column.metric, "gpu_[0-9]+_pass")) {
    column.gpu = small_number(std::exchange(words[1], "<i>"));
  } else if (matches_whole(column.metric, "STREAM_[A-Z]+_double_gpu_[0-9]+_buffer_[0-9]+_block_[0-9]+_bw")) {
    column.gpu = small_number(std::exchange(words[4], "<i>"));
    // gpu-stream sizes its arrays by the free memory, and beyond the cache the size makes no difference.
    if (parse_integer(words[6]) >= 256 * mib) words[6] = "<size>";
  } else if (column.benchmark == "gpu-copy-bw" && column.metric != "return_code") {
    if (words.size() != 6 || words[0] != words[2] || !words[0].starts_with("gpu")) return false;
    column.gpu = small_number(words[0].substr(3));
    words[0] = words[2] = "gpu<i>";
  }
  column.metric = join(words, "_");
  return true;
}

std::vector<Column> columns_of(const results::Fleet& fleet) {
  std::vector<Column> columns;
  for (const FleetMetric& metric : fleet.metrics) {
    const std::vector<std::string> path = split(metric.name, '/');
    const std::vector<std::string> last = split(path.back(), ':');
    Column column{&metric, path.front(), split(path.front(), ':').front(), last.front()};
    if (last.size() > 1) column.job = small_number(last.back());
    if (path.size() < 2 || (last.size() > 1 && !column.job) || std::ranges::count(verifying, column.benchmark) == 0) {
      continue;
    }
    if (take_out_gpu(column)) columns.push_back(std::move(column));
  }
  // Several jobs that each measured every GPU were in one another's way.
  std::set<std::string> crowded;
  for (const Column& column : columns) {
    if (column.job && column.gpu > 0U) crowded.insert(column.key);
  }
  std::erase_if(columns,
                [&](const Column& column) { return column.job && column.gpu && crowded.contains(column.key); });
  return columns;
}

/// One method's figures on one node: by GPU, and then by key.
using Figures = std::map<std::size_t, std::map<std::string, std::vector<double>>>;

struct Recorded {
  const Source* source = nullptr;
  std::map<std::size_t, Figures> by_node = {};

  std::ptrdiff_t gpus() const {
    std::ptrdiff_t count = 0;
    for (const auto& [row, figures] : by_node) count += std::ssize(figures);
    return count;
  }
};

/// A check measures a suspect again under another key, and the better of the two stands.
std::optional<double> speed_of(const std::map<std::string, std::vector<double>>& by_key) {
  std::optional<double> best;
  for (const auto& [key, runs] : by_key) {
    if (std::ranges::all_of(runs, is_usable)) best = std::max(best.value_or(0), median(runs));
  }
  return best;
}

class FleetWeigher {
 public:
  FleetWeigher(const results::Fleet& fleet, const std::vector<NodeDetails>& details, const std::vector<Plan>& plans)
      : fleet_(fleet), details_(details), plans_(plans), columns_(columns_of(fleet)) {
    for (const Column& column : columns_) {
      if (column.metric == "return_code" || column.metric == "gpu_<i>_pass") outcomes_[column.key].push_back(&column);
    }
  }

  Weights weigh(Resource resource) {
    gather(resource);
    // A GPU without BF16, or a check that ran out of time, leaves a gap that is no fault.
    const bool may_fall_back = !has_failed_first_tier(resource);
    const auto rank = [&](const auto& entry) {
      const Recorded& method = entry.second;
      const int tier = method.source->tier;
      return std::tuple(may_fall_back ? 0 : tier, -method.gpus(), tier, method.source);
    };
    const auto& [name, chosen] = *std::ranges::min_element(methods_, {}, rank);
    weights_ = {.method = name, .unit = chosen.source->unit};

    std::set<std::string> distrusted;
    for (const results::FleetProblem& problem : fleet_.problems) {
      distrusted.insert(problem.node);
      add_about_node(problem.node, {.status = Status::error,
                                    .code = "bad-results",
                                    .message = problem.node.empty() ? "Not all could be read." : "It gets no weights.",
                                    .cause = problem.place + ": " + problem.cause});
    }
    std::set<std::string> seen;
    for (std::size_t row = 0; row < fleet_.nodes.size(); ++row) {
      const std::string& node = fleet_.nodes[row].name;
      if (seen.insert(node).second) add_node(row, chosen, distrusted.contains(node));
    }
    return std::move(weights_);
  }

 private:
  /// None if the job was not given one GPU, or nothing tells which.
  std::optional<std::size_t> gpu_of(const Column& column, std::size_t row) const {
    const auto planned = details_[row].job_gpus.find(column.key);
    if (planned != details_[row].job_gpus.end()) {
      const auto& gpus = planned->second;
      const std::size_t job = column.job.value_or(gpus.size() == 1 ? 0 : gpus.size());
      if (job < gpus.size() && gpus[job]) return *gpus[job];
    }
    if (column.job) return column.job;
    const auto chosen = chosen_gpu(column.key, row);
    return chosen ? chosen : column.gpu;
  }

  /// The one that a job which sees them all was told to take.
  std::optional<std::size_t> chosen_gpu(const std::string& key, std::size_t row) const {
    const auto planned = plans_[row].find(key);
    const Json device = planned == plans_[row].end() ? Json() : planned->second.value("device", Json());
    const std::string name = device.is_string() ? device.get<std::string>() : "";
    if (name.empty() || small_number(name)) return small_number(name);
    const auto& gpus = details_[row].gpus;
    const auto gpu = std::ranges::find_if(gpus, [&](const auto& one) { return one.uuid.starts_with(name); });
    return gpu == gpus.end() ? std::nullopt : std::optional<std::size_t>(gpu - gpus.begin());
  }

  bool has_failed_first_tier(Resource resource) const {
    const auto is_failure = [](double code) {
      return !is_missing(code) && code != return_code::success && code != return_code::no_supported_precision;
    };
    const std::string_view benchmark = std::ranges::find(sources, resource, &Source::resource)->benchmark;
    return std::ranges::any_of(columns_, [&](const Column& column) {
      return column.benchmark == benchmark && column.metric == "return_code" &&
             std::ranges::any_of(column.values->values, is_failure);
    });
  }

  bool has_several_jobs(const std::string& key, std::size_t row) const {
    const auto outcomes = outcomes_.find(key);
    return outcomes != outcomes_.end() && std::ranges::any_of(outcomes->second, [&](const Column* column) {
             return column->job && !is_missing(column->values->values[row]);
           });
  }

  /// Without a plan, only its key tells a job from one with other parameters.
  std::string method_name(const Column& column, std::size_t row) const {
    const auto planned = plans_[row].find(column.key);
    if (planned == plans_[row].end()) return fmt::format("{}/{}", column.key, column.metric);
    std::string name = fmt::format("{}/{} by gpuvet", column.benchmark, column.metric);
    for (const char* parameter : {"m", "n", "k", "instruction", "slowdown"}) {
      const Json value = planned->second.value(parameter, Json());
      if (!value.is_null() && value != 0 && value != "auto")
        name += fmt::format(", {}={}", parameter, dump_json(value));
    }
    return name;
  }

  void gather(Resource resource) {
    for (const Column& column : columns_) {
      const auto* source = std::ranges::find_if(sources, [&](const Source& one) {
        return one.resource == resource && one.benchmark == column.benchmark &&
               fnmatch(one.metric, column.metric.c_str(), 0) == 0;
      });
      for (std::size_t row = 0; source != sources.end() && row < fleet_.nodes.size(); ++row) {
        const double value = column.values->values[row];
        if (is_missing(value)) continue;
        const auto gpu = gpu_of(column, row);
        if (!gpu && has_several_jobs(column.key, row)) continue;
        Recorded& method = methods_[method_name(column, row)];
        method.source = source;
        method.by_node[row][gpu.value_or(0)][column.key].push_back(value);
      }
    }
    if (!methods_.empty()) return;
    throw InputError(fmt::format("no node has a figure of {}; `gpuvet check` and `gpuvet run` both record one",
                                 resource == Resource::compute ? "gemm-flops in BF16, or of tensor-flops"
                                                               : "gpu-stream, or of a copy within a GPU"));
  }

  void add_about_node(const std::string& node, Finding finding) {
    finding.check = "results";
    finding.node = node;
    finding.subject = node.empty() ? "results" : node;
    weights_.findings.push_back(std::move(finding));
  }

  std::vector<Device> devices_of(std::size_t row, const Source& source, const Figures& figures) const {
    const std::string& node = fleet_.nodes[row].name;
    std::vector<Device> devices;
    for (const results::GpuDetails& gpu : details_[row].gpus) {
      const std::string number = std::to_string(gpu.index.value_or(static_cast<int>(devices.size())));
      const std::string slice = gpu.uuid.starts_with("MIG-") ? " " + gpu.uuid.substr(0, 12) : "";
      devices.push_back(
          {node, gpu.uuid.empty() ? number : gpu.uuid, gpu.model, fmt::format("{} GPU {}{}", node, number, slice)});
    }
    if (!devices.empty()) return devices;
    std::size_t count = figures.empty() ? 0 : figures.rbegin()->first + 1;
    for (const auto& [key, columns] : outcomes_) {
      for (const Column* column : columns) {
        if (column->benchmark != source.benchmark || !column->job || is_missing(column->values->values[row])) continue;
        count = std::max(count, *column->job + 1);
      }
    }
    for (std::size_t i = 0; i < count; ++i) {
      devices.push_back({node, std::to_string(i), "", fmt::format("{} GPU {}", node, i)});
    }
    return devices;
  }

  /// Its first fault is enough.
  void blame(Device& device, const Finding& finding) {
    if (told_.emplace(device.subject, finding.status).second) weights_.add(device, finding);
  }

  void apply_verdict(std::size_t row, std::vector<Device>& devices) {
    for (const Json& saved : details_[row].findings) {
      const auto text = [&](const char* key) {
        const Json value = saved.value(key, Json());
        return value.is_string() ? value.get<std::string>() : "";
      };
      const bool has_failed = text("status") == "fail";
      if (!has_failed && text("code") != "gpu-busy") continue;
      Finding finding = earlier_failure(text("code"), "its run");
      if (!has_failed) {
        finding.status = Status::warn;
        finding.message = "It was measured beside other work, and may be faster.";
      }
      const auto device = std::ranges::find(devices, text("device"), &Device::id);
      if (device != devices.end()) {
        blame(*device, finding);
      } else if (has_failed) {
        finding.status = Status::warn;
        finding.message = fmt::format("Another of its parts failed in its run ({}).", text("code"));
        add_about_node(fleet_.nodes[row].name, finding);
      }
    }
  }

  void apply_return_codes(std::size_t row, const std::set<std::string>& keys_used, std::vector<Device>& devices) {
    for (const auto& [key, columns] : outcomes_) {
      const auto names_failure = [&](const Column* column) { return column->gpu && column->values->values[row] == 0; };
      const bool is_located =
          std::ranges::any_of(columns, names_failure) || (details_[row].verdict == "fail" && !keys_used.contains(key));
      for (const Column* column : columns) {
        const double value = column->values->values[row];
        const bool is_wrong = column->gpu ? value == 0 : value == return_code::invalid_result;
        const bool spoils_figure = !column->gpu && keys_used.contains(key) && value != 0 && !is_missing(value);
        if (!is_wrong && !spoils_figure) continue;
        const Finding finding{
            .status = is_wrong ? Status::fail : Status::error,
            .code = is_wrong ? "wrong-answer" : "job-error",
            .check = key,
            .message = is_wrong ? fmt::format("{} had an invalid result. It gets no weight.", key)
                                : fmt::format("{} ended with the return code {}. It gets no weight.", key, value)};
        const auto gpu = gpu_of(*column, row);
        for (std::size_t i = 0; i < devices.size(); ++i) {
          if (gpu ? gpu == i : !is_located) blame(devices[i], finding);
        }
      }
    }
  }

  Finding lack(std::size_t row, const Recorded& chosen) const {
    Finding finding{.status = Status::error,
                    .code = "no-figure",
                    .check = "results",
                    .message = fmt::format("It has no usable {}, and gets no weight.", weights_.method),
                    .action = "Measure it as the others were."};
    for (const auto& [name, other] : methods_) {
      if (chosen.by_node.contains(row) || !other.by_node.contains(row)) continue;
      finding.cause = fmt::format("Its {} is by another method, and cannot be compared.", name);
      break;
    }
    return finding;
  }

  void add_node(std::size_t row, const Recorded& chosen, bool is_distrusted) {
    const std::string& node = fleet_.nodes[row].name;
    const auto own = chosen.by_node.find(row);
    const Figures figures = own == chosen.by_node.end() ? Figures{} : own->second;
    std::vector<Device> devices = devices_of(row, *chosen.source, figures);
    std::set<std::string> keys_used;
    for (const auto& [gpu, by_key] : figures) {
      if (gpu < devices.size() && !is_distrusted) devices[gpu].speed = speed_of(by_key);
      for (const auto& entry : by_key) keys_used.insert(entry.first);
    }
    for (const results::UnreadFile& problem : details_[row].problems) {
      add_about_node(node, {.status = Status::error,
                            .code = "bad-results",
                            .message = "Not all of its files could be read, so a fault may be hidden.",
                            .cause = problem.text()});
    }
    told_.clear();
    apply_verdict(row, devices);
    apply_return_codes(row, keys_used, devices);
    if (figures.empty() && !is_distrusted) add_about_node(node, lack(row, chosen));
    for (Device& device : devices) {
      const bool is_explained = is_distrusted || figures.empty() || told_.contains({device.subject, Status::fail});
      if (!device.speed && !is_explained) blame(device, lack(row, chosen));
    }
    std::ranges::move(devices, std::back_inserter(weights_.devices));
  }

  const results::Fleet& fleet_;
  const std::vector<NodeDetails>& details_;
  const std::vector<Plan>& plans_;
  std::vector<Column> columns_;
  /// Return codes and gpu-burn's flags, by key.
  std::map<std::string, std::vector<const Column*>> outcomes_;
  std::map<std::string, Recorded> methods_;
  /// Of the node in hand.
  std::set<std::pair<std::string, Status>> told_;
  Weights weights_;
};

}  // namespace

Weights from_results(const results::Fleet& fleet, const std::vector<NodeDetails>& details,
                     const std::vector<Plan>& plans, Resource resource) {
  return FleetWeigher(fleet, details, plans).weigh(resource);
}

}  // namespace gpuvet::weights
