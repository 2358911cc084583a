#include "suite/skips.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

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
  std::vector<std::string> needs;
  if (entry.needs(Where::gpu)) needs.emplace_back("a GPU");
  if (entry.needs(Where::gpus)) needs.emplace_back("two or more GPUs");
  if (entry.needs(Where::infiniband)) needs.emplace_back("an active InfiniBand or RoCE adapter");
  if (entry.gpu_memory_gib > 0) needs.push_back(fmt::format("{:g} GiB on each GPU", entry.gpu_memory_gib));
  if (entry.is_optional) needs.emplace_back("its software");
  return needs.empty() ? "too few nodes that can run it were reached" : "it needs " + join(needs, " and ");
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
