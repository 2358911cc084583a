#include "protocol/plan.hpp"

#include <algorithm>

#include "base/json_integer.hpp"
#include "base/names.hpp"
#include "protocol/reading.hpp"

namespace gpuvet {
namespace {

constexpr std::array<std::string_view, 3> order_names{"together", "in_turn", "measure_in_turn"};
constexpr std::array<std::string_view, 4> launcher_names{"local", "torch.distributed", "mpi", "inherited"};

/// Far beyond any plan, and far from overflowing a sum.
constexpr IntegerBounds<int> rank_bounds{0, 1 << 28};
constexpr IntegerBounds<int> count_bounds{1, rank_bounds.most};
/// A metric has a slot for each run. A third party's worker may allow more than ours do.
constexpr IntegerBounds<int> run_count_bounds{0, 1'000'000};

Json team_to_json(const Team& team) {
  return {{"step", team.step},
          {"group", team.group},
          {"node_rank", team.node_rank},
          {"node_num", team.node_num},
          {"world_size", team.world_size}};
}

Team team_from_json(const Json& object) {
  return {.step = integer_at<std::size_t>(object, "step"),
          .group = integer_at<std::size_t>(object, "group"),
          .node_rank = integer_at(object, "node_rank", rank_bounds),
          .node_num = integer_at(object, "node_num", count_bounds),
          .world_size = integer_at(object, "world_size", count_bounds)};
}

Json job_to_json(const PlannedJob& job) {
  return {{"key", job.key},
          {"benchmark", job.benchmark},
          {"folder", job.folder},
          {"rank", job.rank},
          {"proc_num", job.proc_num},
          {"device", text_or_null(job.device)},
          {"prefix", job.prefix},
          {"env", job.environment},
          {"parameters", job.parameters},
          {"timeout", json_or_null(job.timeout_s)},
          {"weight", json_or_null(job.weight)},
          {"type", job.type},
          {"launcher", to_string(job.launcher)},
          {"mca", job.mca},
          {"world_rank", json_or_null(job.world_rank)},
          {"series", text_or_null(job.series)},
          {"cpu_fallback", job.cpu_fallback},
          {"team", job.team ? team_to_json(*job.team) : Json()}};
}

PlannedJob job_from_json(const Json& object) {
  PlannedJob job{
      .key = object.at("key").get<std::string>(),
      .benchmark = object.at("benchmark").get<std::string>(),
      .folder = object.at("folder").get<std::string>(),
      .rank = integer_at(object, "rank", rank_bounds),
      .proc_num = integer_at(object, "proc_num", count_bounds),
      .device = field_or<std::string>(object, "device"),
      .prefix = field_or<std::string>(object, "prefix"),
      .environment = field_or<std::map<std::string, std::string>>(object, "env"),
      .parameters = object.at("parameters"),
      .timeout_s = optional_field<double>(object, "timeout"),
      .weight = optional_field<double>(object, "weight"),
      .type = field_or<std::string>(object, "type", "micro"),
      .launcher = value_named<Launcher>(field_or<std::string>(object, "launcher", "local"), launcher_names, "launcher"),
      .mca = field_or<std::map<std::string, std::string>>(object, "mca"),
      .world_rank = optional_integer(object, "world_rank", rank_bounds),
      .series = field_or<std::string>(object, "series"),
      .cpu_fallback = field_or(object, "cpu_fallback", false)};
  if (field_or<Json>(job.parameters, "run_count").is_number())
    integer_at(job.parameters, "run_count", run_count_bounds);
  if (const auto team = optional_field<Json>(object, "team")) job.team = team_from_json(*team);
  if (std::ranges::any_of(split(job.folder, '/'), [](const auto& part) { return part.empty() || part == ".."; })) {
    throw InputError(fmt::format("bad plan: '{}' is not inside the run folder", printable(job.folder)));
  }
  return job;
}

}  // namespace

bool PlannedJob::is_on_cpu() const {
  const auto found = parameters.find("no_gpu");
  return found != parameters.end() && *found == true;
}

std::string_view to_string(Launcher launcher) { return name_of(launcher, launcher_names); }

std::string job_folder(const std::string& key, int rank) { return fmt::format("benchmarks/{}/rank{}", key, rank); }

std::vector<const PlannedJob*> jobs_in(const std::vector<Round>& rounds) {
  std::vector<const PlannedJob*> jobs;
  for (const Round& round : rounds) {
    for (const Stage& stage : round) {
      for (const PlannedJob& job : stage.jobs) jobs.push_back(&job);
    }
  }
  return jobs;
}

Json to_json(const Round& round) {
  Json stages = Json::array();
  for (const auto& stage : round) {
    Json jobs = Json::array();
    for (const auto& job : stage.jobs) jobs.push_back(job_to_json(job));
    stages.push_back({{"order", name_of(stage.order, order_names)}, {"jobs", std::move(jobs)}});
  }
  return stages;
}

Round round_from_json(const Json& stages) {
  return reading("plan", [&] {
    Round round;
    for (const Json& object : stages) {
      Stage& stage = round.emplace_back();
      stage.order = value_named<Order>(object.at("order").get<std::string>(), order_names, "order");
      for (const Json& job : object.at("jobs")) stage.jobs.push_back(job_from_json(job));
    }
    return round;
  });
}

}  // namespace gpuvet
