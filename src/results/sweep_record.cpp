#include "results/sweep_record.hpp"

#include <fmt/format.h>

#include <set>

#include "base/json_integer.hpp"
#include "base/names.hpp"
#include "protocol/reading.hpp"

namespace gpuvet::results {
namespace {

constexpr std::array<std::string_view, 4> method_names{"time", "mps", "mig", "sm"};
constexpr std::array<std::string_view, 4> purpose_names{"points", "interference", "confirmation", "mixed"};

/// Far more than any GPU takes. A command names a slice for each.
constexpr std::int64_t most_tenants = 4096;

std::optional<int> tenant_count(const Json& layout, const char* key) {
  const auto count = optional_integer<std::int64_t>(layout, key);
  if (!count) return std::nullopt;
  if (*count < 1 || *count > most_tenants) {
    throw InputError(fmt::format("'{}' is {}, and must be from 1 to {}", key, *count, most_tenants));
  }
  return static_cast<int>(*count);
}

SweepLayout layout_from_json(const Json& layout) {
  return {.method = parse_sharing_method(layout.at("method").get<std::string>()),
          .partition = {.profile = field_or<std::string>(layout, "profile"),
                        .sm_count = optional_integer<int>(layout, "sm_count"),
                        .memory_gib = optional_field<double>(layout, "memory_gib"),
                        .thread_percent = optional_integer<int>(layout, "thread_percent"),
                        .per_gpu = tenant_count(layout, "per_gpu")},
          .tenants = tenant_count(layout, "tenants").value_or(1)};
}

SweepJob job_from_json(const Json& job) {
  return {.key = job.at("key").get<std::string>(),
          .model = job.at("model").get<std::string>(),
          .workload = job.at("workload").get<std::string>(),
          .gpu = field_or<std::string>(job, "gpu"),
          .layout = layout_from_json(job.at("layout")),
          .purpose = value_named<SweepPurpose>(job.at("purpose").get<std::string>(), purpose_names, "purpose"),
          .confirms = field_or<std::string>(job, "confirms"),
          .voided = field_or<std::string>(job, "voided")};
}

}  // namespace

std::string_view to_string(SharingMethod method) { return name_of(method, method_names); }

std::string_view to_string(SweepPurpose purpose) { return name_of(purpose, purpose_names); }

SharingMethod parse_sharing_method(std::string_view name) {
  return value_named<SharingMethod>(name, method_names, "sharing method");
}

Json to_json(const SweepLayout& layout) {
  const SweepPartition& partition = layout.partition;
  return {{"method", to_string(layout.method)},
          {"tenants", layout.tenants},
          {"profile", text_or_null(partition.profile)},
          {"sm_count", json_or_null(partition.sm_count)},
          {"memory_gib", json_or_null(partition.memory_gib)},
          {"thread_percent", json_or_null(partition.thread_percent)},
          {"per_gpu", json_or_null(partition.per_gpu)}};
}

Json to_json(const SweepRecord& record) {
  Json options{{"slo", record.target ? Json(sharing::to_string(*record.target)) : Json()},
               {"gpus", Json::array()},
               {"jobs", Json::array()},
               {"left_out", Json::array()},
               {"problems", record.problems}};
  for (const SweepGpu& gpu : record.gpus) {
    options["gpus"].push_back(
        {{"uuid", text_or_null(gpu.uuid)}, {"name", gpu.name}, {"index", json_or_null(gpu.index)}});
  }
  for (const SweepJob& job : record.jobs) {
    options["jobs"].push_back({{"key", job.key},
                               {"model", job.model},
                               {"workload", job.workload},
                               {"gpu", text_or_null(job.gpu)},
                               {"layout", to_json(job.layout)},
                               {"purpose", to_string(job.purpose)},
                               {"confirms", text_or_null(job.confirms)},
                               {"voided", text_or_null(job.voided)}});
  }
  for (const LeftOutLayout& one : record.left_out) {
    options["left_out"].push_back(
        {{"gpu", text_or_null(one.gpu)}, {"layout", to_json(one.layout)}, {"reason", one.reason}});
  }
  return options;
}

SweepRecord sweep_record_from_json(const Json& options) {
  return reading("record of a sweep", [&] {
    SweepRecord record{.problems = field_or<std::vector<std::string>>(options, "problems")};
    if (const auto target = optional_field<std::string>(options, "slo")) record.target = sharing::parse_slo(*target);
    for (const Json& gpu : options.at("gpus")) {
      record.gpus.push_back({field_or<std::string>(gpu, "uuid"), field_or<std::string>(gpu, "name"),
                             optional_integer<int>(gpu, "index")});
    }
    std::set<std::string> keys;
    for (const Json& job : options.at("jobs")) {
      const std::string& key = record.jobs.emplace_back(job_from_json(job)).key;
      if (!keys.insert(key).second) throw InputError(fmt::format("the sweep has the job '{}' twice", printable(key)));
    }
    for (const Json& one : field_or<Json>(options, "left_out", Json::array())) {
      record.left_out.push_back({field_or<std::string>(one, "gpu"), layout_from_json(one.at("layout")),
                                 field_or<std::string>(one, "reason")});
    }
    return record;
  });
}

}  // namespace gpuvet::results
