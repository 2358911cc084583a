#include "suite/skips.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace gpuvet::suite {
namespace {

std::size_t fewest_nodes(const Entry& entry) {
  std::size_t fewest = entry.needs(Where::nodes) ? 2 : 1;
  for (const Mode& mode : entry.modes) {
    if (!mode.pattern || mode.pattern->type == network::PatternType::all_nodes) continue;
    const bool is_batched = mode.pattern->type == network::PatternType::k_batch;
    fewest = std::max(fewest, is_batched ? static_cast<std::size_t>(mode.pattern->batch) : 2);
  }
  return fewest;
}

std::string why_skipped(const Entry& entry, std::size_t nodes) {
  if (!entry.skip.empty()) return entry.skip;
  if (const std::size_t fewest = fewest_nodes(entry); fewest > nodes) {
    return fmt::format("it needs {} nodes, and the run has {}", fewest, nodes);
  }
  if (entry.needs(Where::gpu)) return "it needs a GPU";
  if (entry.needs(Where::gpus)) return "it needs two or more GPUs";
  if (entry.needs(Where::infiniband)) return "it needs an active InfiniBand or RoCE adapter";
  if (entry.gpu_memory_gib > 0) return fmt::format("it needs {:g} GiB on each GPU", entry.gpu_memory_gib);
  return "too few nodes that can run it were reached";
}

}  // namespace

std::vector<results::Skip> skips_of(const Suite& suite, const std::vector<std::vector<Round>>& plans) {
  std::set<std::string_view> planned;
  for (const std::vector<Round>& rounds : plans) {
    for (const PlannedJob* job : jobs_in(rounds)) planned.insert(job->series.empty() ? job->key : job->series);
  }
  std::vector<results::Skip> skips;
  for (const Entry& entry : suite.entries) {
    const std::string key = entry.in_group ? entry.key + '/' + entry.benchmark : entry.key;
    if (entry.weight && !planned.contains(key)) skips.push_back({key, *entry.weight, why_skipped(entry, plans.size())});
  }
  return skips;
}

}  // namespace gpuvet::suite
