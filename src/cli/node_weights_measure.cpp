#include "cli/node_weights_measure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/environment.hpp"
#include "base/json_integer.hpp"
#include "base/text.hpp"
#include "cli/node_weights_gpus.hpp"
#include "cli/session.hpp"
#include "judge/causes.hpp"
#include "judge/weights/method.hpp"
#include "judge/weights/split.hpp"
#include "protocol/parameters.hpp"
#include "suite/suite.hpp"

namespace gpuvet::cli {
namespace {

using judge::Finding;
using judge::Status;
using weights::Timing;
using Counts = std::vector<std::int64_t>;
using Timings = std::vector<std::optional<Timing>>;

constexpr std::string_view framework = "pytorch-";
constexpr std::int64_t usual_batch_size = 32;

std::string model_named(const std::string& name, const launch::Workers& workers) {
  std::string model = name.starts_with(framework) ? name.substr(framework.size()) : name;
  std::vector<std::string> valid{"compute", "memory"};
  for (const launch::Worker& worker : workers.all) {
    for (const BenchmarkSpec& spec : worker.catalogue.benchmarks) {
      if (spec.name.starts_with(framework) && spec.type == "model") valid.push_back(spec.name.substr(framework.size()));
    }
  }
  if (std::find(valid.begin() + 2, valid.end(), model) != valid.end()) return model;
  throw InputError("--for: " + unknown_name("model", name, valid));
}

const BenchmarkSpec& spec_of(const launch::Workers& workers, const std::string& benchmark) {
  const launch::Worker* worker = workers.offering(benchmark);
  if (worker == nullptr) throw std::runtime_error(fmt::format("no worker offers {}", benchmark));
  return suite::find_benchmark(benchmark, worker->catalogue.benchmarks);
}

/// A model's method with the user's parameters. Its batch_size is that at which the ratios are taken.
weights::Method method_of_model(const WeightsQuestion& question, const launch::Workers& workers) {
  const std::string model = model_named(question.purpose, workers);
  weights::Method method = question.sm_counts.empty() ? weights::model_method(model) : weights::partition_method(model);
  const suite::Entry entry =
      suite::single_benchmark(method.benchmark, question.words, {spec_of(workers, method.benchmark)}).entries.front();
  for (const std::string& name : entry.given) {
    const Json& value = entry.parameters.at(name);
    for (const char* ours : {"no_gpu", "device", "distributed_impl", "data", "run_count", "model", "sm_count",
                             "tenants", "neighbour", "allow_too_large"}) {
      if (name == ours) throw InputError(fmt::format("node weights cannot pass --{} on to the model", name));
    }
    if (value.is_array() && value.size() != 1 && name != "model_options") {
      throw InputError(fmt::format("--{} must have one value, since weights are for one kind of work", name));
    }
    if (name == "batch_size" && value == "auto") {
      throw InputError("--batch_size must be a number, the same for each GPU; --split divides a batch among them");
    }
    method.parameters[name] = value;
  }
  return method;
}

/// The size and time of each file that the model's parameters name, since a model is saved again under its old name.
Json stamps_of_files(const BenchmarkSpec& spec, const Json& parameters) {
  std::set<fs::path> paths;
  for (const ParameterSpec& parameter : spec.parameters) {
    const Json value = parameters.value(parameter.name, Json());
    if (parameter.type == ParameterType::path && value.is_string()) paths.insert(value.get<std::string>());
  }
  constexpr std::string_view file_option = "model_file=";
  for (const std::string& option : field_or<std::vector<std::string>>(parameters, "model_options")) {
    if (option.starts_with(file_option)) paths.insert(option.substr(file_option.size()));
  }
  std::error_code error;
  for (const fs::path& named : std::set(paths)) {
    for (const auto& entry : fs::directory_iterator(named, error)) paths.insert(entry.path());
  }
  Json stamps = Json::array();
  for (const fs::path& path : paths) {
    if (!fs::is_regular_file(path, error)) continue;
    stamps.push_back({fs::file_size(path, error), fs::last_write_time(path, error).time_since_epoch().count()});
  }
  return stamps;
}

/// Keeps the events in memory, since there is no run folder.
class Collector final : public launch::Listener {
 public:
  explicit Collector(const Console& console) : console_(console) {}

  void on_event(const PlannedJob& job, const Event& event, std::string_view /*line*/) override {
    events[job.folder].push_back(event);
  }
  void on_output(const PlannedJob& /*job*/, std::string_view bytes) override {
    if (console_.verbose) console_.say(trim(bytes));
  }
  void on_tick() override {}

  std::map<std::string, std::vector<Event>> events;

 private:
  const Console& console_;
};

/// Thrown where the cache does not answer and nothing may be measured.
struct CacheMiss : std::exception {};

/// One go at the question, on the machine as one survey saw it.
class Scales {
 public:
  Scales(const Console& console, const WeightsQuestion& question, WeightsCache& cache, const launch::Workers& workers,
         machine::Inventory inventory, weights::Method method)
      : console_(console),
        question_(question),
        cache_(cache),
        workers_(workers),
        inventory_(std::move(inventory)),
        method_(std::move(method)),
        spec_(spec_of(workers, method_.benchmark)),
        libraries_(launch::library_versions({.all = {*workers.offering(method_.benchmark)}})),
        files_(stamps_of_files(spec_, method_.parameters)),
        weights_(weights::unweighed(inventory_)) {
    weights_.unit = method_.unit;
    if (!question.sm_counts.empty()) take_partitions();
  }

  /// Without `interrupts` it measures nothing, and may throw CacheMiss.
  weights::Weights weigh(launch::Interrupts* interrupts) {
    interrupts_ = interrupts;
    const std::int64_t batch = question_.is_of_model() ? first_batch_size() : 1;
    weights_.method = question_.is_of_model() ? fmt::format("{} at a batch of {}", model_text(), batch)
                                              : fmt::format("{}/{}", method_.benchmark, method_.metric);
    Counts counts;
    for (weights::Device& device : weights_.devices) counts.push_back(heed_earlier_faults(device) ? batch : 0);
    const Timings first = time(counts, false);
    for (std::size_t i = 0; i < first.size(); ++i) {
      if (!first[i]) continue;
      weights_.devices[i].speed =
          question_.is_of_model() ? static_cast<double>(batch) * 1e3 / first[i]->time : first[i]->time;
    }
    if (question_.total && question_.is_of_model()) split(first);
    return weights_;
  }

 private:
  void take_partitions() {
    const machine::Gpu& gpu = inventory_.gpus.front();
    const auto sum = std::accumulate(question_.sm_counts.begin(), question_.sm_counts.end(), std::int64_t{0});
    if (gpu.sm_count && sum > *gpu.sm_count) {
      throw InputError(fmt::format("--sm-counts asks for {} SMs, and the first GPU has {}", sum, *gpu.sm_count));
    }
    const weights::Device whole = weights_.devices.front();
    weights_.devices.clear();
    for (const std::int64_t count : question_.sm_counts) {
      weights_.devices.push_back({whole.node, whole.id, fmt::format("{}, {} SMs", whole.name, count),
                                  fmt::format("{} partition {}", whole.subject, weights_.devices.size())});
    }
  }

  std::int64_t first_batch_size() const {
    if (const Json given = method_.parameters.value("batch_size", Json()); !given.is_null()) {
      const Json& size = given.is_array() ? given.front() : given;
      return size.is_string() ? parse_integer(size.get<std::string>()).value_or(1)
                              : integer_named<std::int64_t>("batch_size", size);
    }
    const std::int64_t devices = std::ssize(weights_.devices);
    return question_.total ? std::min(usual_batch_size, (*question_.total + devices - 1) / devices) : usual_batch_size;
  }

  std::string model_text() const {
    std::string text = method_.benchmark;
    if (!question_.sm_counts.empty()) text += " of " + question_.purpose;
    return question_.words.empty() ? text : text + " " + join(question_.words, " ");
  }

  /// False if it is to get no weight.
  bool heed_earlier_faults(weights::Device& device) {
    const std::vector<Finding> faults = earlier_faults(cache_, device.id);
    for (const Finding& fault : faults) tell(device, fault);
    return std::ranges::count(faults, Status::fail, &Finding::status) == 0;
  }

  void tell(weights::Device& device, const Finding& finding) {
    if (told_.insert(device.subject + finding.message).second) weights_.add(device, finding);
  }

  PlannedJob job_for(std::size_t place, const std::string& batch_size) const {
    Json given = Json::object();
    // A third party's worker of the same name need not know our parameters.
    for (const auto& item : method_.parameters.items()) {
      if (spec_.find_parameter(item.key()) != nullptr) given[item.key()] = item.value();
    }
    const auto set = [&](const char* name, const std::string& word) {
      const ParameterSpec* parameter = spec_.find_parameter(name);
      if (parameter == nullptr) throw InputError(fmt::format("{} has no parameter {}", spec_.name, name));
      given[name] = parse_parameter(*parameter, {word});
    };
    if (question_.is_of_model()) set("batch_size", batch_size);
    if (!question_.sm_counts.empty()) set("sm_count", std::to_string(question_.sm_counts[place]));
    return {.key = spec_.name,
            .benchmark = spec_.name,
            .folder = job_folder(spec_.name, static_cast<int>(place)),
            .rank = static_cast<int>(place),
            .proc_num = static_cast<int>(weights_.devices.size()),
            .device = weights_.devices[place].id,
            .parameters = with_defaults(spec_, given),
            .timeout_s = question_.timeout.count()};
  }

  /// All that the job's figure depends on.
  Json key_of(const PlannedJob& job) const {
    const machine::Gpu& gpu = *inventory_.find_gpu(job.device);
    return {{"uuid", gpu.uuid},
            {"name", gpu.name},
            {"driver", inventory_.driver.version},
            {"power_limit_w", json_or_null(gpu.power_limit_w)},
            {"ecc", json_or_null(gpu.ecc_enabled)},
            {"mps_share", json_or_null(environment_variable("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"))},
            {"gpuvet", version()},
            {"libraries", libraries_},
            {"files", files_},
            {"benchmark", job.benchmark},
            {"parameters", job.parameters}};
  }

  /// A size that was timed earlier in this run is not timed again.
  std::optional<Timing> recall(const PlannedJob& job) {
    const Json key = key_of(job);
    if (const auto own = measured_.find(dump_json(key)); own != measured_.end()) return take(job, own->second);
    const auto kept = question_.refresh ? std::nullopt : cache_.find(job.device, key);
    if (!kept || !kept->is_fresh()) return std::nullopt;
    weights_.cached_since = std::min(weights_.cached_since.value_or(kept->time), kept->time);
    return take(job, kept->value);
  }

  Timing take(const PlannedJob& job, const Json& measured) {
    if (const auto sms = optional_integer<std::int64_t>(measured, "sm_count")) {
      device_of(job).name = fmt::format("{}, {} SMs", inventory_.gpus.front().name, *sms);
    }
    return {integer_at<std::int64_t>(measured, "batch_size"), measured.at("figure").get<double>()};
  }

  weights::Device& device_of(const PlannedJob& job) { return weights_.devices[static_cast<std::size_t>(job.rank)]; }

  std::vector<weights::Reading> run(const std::vector<PlannedJob>& jobs) {
    if (jobs.empty()) return {};
    if (interrupts_ == nullptr) throw CacheMiss();
    std::vector<std::string> parts;
    for (const PlannedJob& job : jobs) {
      const Json size = job.parameters.value("batch_size", Json());
      const Json& one = size.is_array() ? size.front() : size;
      const std::string batch = one.is_string() ? one.get<std::string>() : dump_json(one);
      parts.push_back(device_of(job).subject + (size.is_null() ? "" : fmt::format(" (batch {})", batch)));
    }
    console_.say(fmt::format("Measuring {} on {}", spec_.name, join(parts, ", ")));

    // GPUs share power and air while they work, but a partition's worker would take another's for a stranger.
    const Order order = question_.sm_counts.empty() ? Order::together : Order::in_turn;
    Collector collector(console_);
    launch::supervise({Stage{order, jobs}}, {workers_, inventory_, results::fresh_seed(), "."}, std::nullopt,
                      *interrupts_, collector);
    if (const auto signal = interrupts_->signal()) throw Interrupted(*signal);
    std::vector<weights::Reading> readings;
    readings.reserve(jobs.size());
    for (const PlannedJob& job : jobs) {
      readings.push_back(weights::read_job(method_, inventory_, results::collect(job, collector.events[job.folder])));
    }
    return readings;
  }

  std::optional<Timing> record(const PlannedJob& job, std::int64_t count, const weights::Reading& reading) {
    for (const Finding& finding : reading.findings) tell(device_of(job), finding);
    if (std::ranges::count(reading.findings, Status::fail, &Finding::status) > 0) {
      remember_wrong_answer(cache_, job.device);
    }
    if (!reading.value) return std::nullopt;
    const Json measured{{"figure", *reading.value},
                        {"batch_size", reading.batch_size.value_or(count)},
                        {"sm_count", json_or_null(reading.sm_count)}};
    measured_[dump_json(key_of(job))] = measured;
    // Without NVML, nothing tells of a power limit or of other processes.
    if (reading.findings.empty() && inventory_.driver.nvml_problem.empty()) {
      cache_.keep(job.device, key_of(job), measured);
    }
    return take(job, measured);
  }

  /// A weights::Stopwatch. Where the work is no model, the "time" is the method's rate.
  Timings time(const Counts& counts, bool takes_what_fits) {
    Timings timings(counts.size());
    std::vector<PlannedJob> jobs;
    for (std::size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] == 0) continue;
      PlannedJob job = job_for(i, std::to_string(counts[i]));
      timings[i] = recall(job);
      if (timings[i] && timings[i]->count != counts[i] && !takes_what_fits) timings[i].reset();
      if (!timings[i]) jobs.push_back(std::move(job));
    }
    std::vector<weights::Reading> readings = run(jobs);
    for (std::size_t j = 0; j < jobs.size(); ++j) {
      const auto i = static_cast<std::size_t>(jobs[j].rank);
      if (takes_what_fits && readings[j].ran_out_of_memory) {
        weights::Reading largest = run({job_for(i, "auto")}).front();
        if (largest.batch_size.value_or(0) < counts[i] && (largest.batch_size || !largest.value)) {
          readings[j] = std::move(largest);
        }
      }
      timings[i] = record(jobs[j], counts[i], readings[j]);
    }
    return timings;
  }

  void split(const Timings& first) {
    std::vector<std::string> limits;
    const Timings best = weights::split_by_trial(first, *question_.total, [&](const Counts& counts) {
      Timings timings = time(counts, question_.sm_counts.empty());
      for (std::size_t i = 0; i < counts.size(); ++i) {
        if (!timings[i] || timings[i]->count == counts[i]) continue;
        limits.push_back(fmt::format("{} on {}", timings[i]->count, weights_.devices[i].subject));
      }
      return timings;
    });
    for (std::size_t i = 0; i < best.size(); ++i) {
      weights_.devices[i].count = best[i] ? best[i]->count : 0;
      if (best[i] && best[i]->count > 0) weights_.devices[i].step_ms = best[i]->time;
    }
    if (!best.empty() ||
        std::ranges::none_of(weights_.devices, [](const auto& one) { return one.speed.has_value(); })) {
      return;
    }
    weights_.findings.push_back(
        {.status = Status::error,
         .code = "too-large",
         .check = spec_.name,
         .node = inventory_.node,
         .message = fmt::format("A batch of {} does not fit in their memory.", *question_.total),
         .cause = fmt::format("The most that fit are {}.", join(limits, ", ")),
         .action = "Split a smaller one.",
         .subject = "all GPUs"});
  }

  const Console& console_;
  const WeightsQuestion& question_;
  WeightsCache& cache_;
  const launch::Workers& workers_;
  machine::Inventory inventory_;
  weights::Method method_;
  const BenchmarkSpec& spec_;
  std::map<std::string, std::string> libraries_;
  Json files_;
  weights::Weights weights_;
  launch::Interrupts* interrupts_ = nullptr;
  /// By key, including those that are not fit to keep.
  std::map<std::string, Json> measured_;
  std::set<std::string> told_;
};

}  // namespace

weights::Weights measure_weights(const Console& console, const WeightsQuestion& question, WeightsCache& cache) {
  launch::Workers workers = question.is_of_model() ? launch::discover_workers() : launch::discover_workers_but_torch();
  for (const std::string& warning : workers.warnings) console.warn(warning);
  const auto of_model = question.is_of_model() ? std::optional(method_of_model(question, workers)) : std::nullopt;
  if (of_model && launch::build_on_demand(workers, {of_model->benchmark})) workers = launch::discover_workers();
  const auto scales = [&](const machine::Inventory& inventory) {
    const auto compute = [&] { return weights::compute_method(inventory, !why_unavailable(workers, "gemm-flops")); };
    const auto method = of_model ? *of_model : question.purpose == "memory" ? weights::memory_method() : compute();
    return Scales(console, question, cache, workers, inventory, method);
  };

  launch::Interrupts interrupts;
  machine::Inventory inventory = gpus_in_cuda_order(cache, question.refresh, question.timeout, interrupts);
  if (!inventory.driver.cuda_problem.empty()) {
    throw std::runtime_error("the GPUs cannot be measured: " + inventory.driver.cuda_problem);
  }
  if (!question.sm_counts.empty()) inventory.gpus.resize(1);
  try {
    if (!question.refresh) return scales(inventory).weigh(nullptr);
  } catch (const CacheMiss&) {
    if (console.verbose) console.say("The cache lacks a figure.");
  }

  // The ranks of one job may all ask at once. One of them measures, and the others then find its figures.
  std::set<std::string> uuids;
  for (const machine::Gpu& gpu : inventory.gpus) uuids.insert(gpu.uuid);
  const auto held = cache.hold(uuids, question.timeout, interrupts);
  // The first look may have seen that rank's workers.
  const auto is_used = [](const machine::Gpu& gpu) { return judge::possible_users(gpu, gpu.processes).has_value(); };
  if (std::ranges::any_of(inventory.gpus, is_used)) {
    inventory = gpus_in_cuda_order(cache, false, question.timeout, interrupts);
  }
  Scales measuring = scales(inventory);
  for (const std::string& uuid : question.refresh ? uuids : std::set<std::string>{}) cache.forget(uuid);
  return measuring.weigh(&interrupts);
}

}  // namespace gpuvet::cli
