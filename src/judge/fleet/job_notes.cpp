#include "judge/fleet/job_notes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "judge/fleet/host_names.hpp"

namespace gpuvet::judge {
namespace {

/// A note with a figure in it differs on each node.
constexpr std::size_t most_kept_notes = 1000;
constexpr std::size_t most_shown_notes = 20;

}  // namespace

void JobNotes::add(const std::string& node, const results::JobResult& result) {
  for (const std::string& note : result.notes) {
    if (places_.size() == most_kept_notes && !places_.contains(note)) continue;
    const auto [place, is_new] = places_.emplace(note, remarks_.size());
    Remark& remark = is_new ? remarks_.emplace_back(Remark{note}) : remarks_[place->second];
    remark.keys.insert(result.job.key);
    remark.nodes.insert(node);
  }
}

std::vector<std::string> JobNotes::lines() const {
  std::vector<const Remark*> shown;
  shown.reserve(remarks_.size());
  for (const Remark& remark : remarks_) shown.push_back(&remark);
  std::ranges::stable_sort(shown, std::greater{}, [](const Remark* remark) { return remark->nodes.size(); });
  shown.resize(std::min(shown.size(), most_shown_notes));

  std::vector<std::string> lines;
  lines.reserve(shown.size() + 1);
  for (const Remark* remark : shown) {
    const std::string others = remark->keys.size() > 1 ? fmt::format(" and {} more", remark->keys.size() - 1) : "";
    lines.push_back(fmt::format("note: {}{} on {}: {}", printable(*remark->keys.begin()), others,
                                printable(some_hosts({remark->nodes.begin(), remark->nodes.end()})),
                                printable(remark->message)));
  }
  if (shown.size() < remarks_.size()) lines.emplace_back("The other notes are in each job's events.jsonl.");
  return lines;
}

}  // namespace gpuvet::judge
