#include "judge/agreement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "judge/subject.hpp"

namespace gpuvet::judge {
namespace {

/// The job's key, the model, the answer's place among those of its job and GPU, and its name. Earlier answers come
/// first, since a later one may only inherit their fault.
using Question = std::tuple<std::string, std::string, std::size_t, std::string>;
/// The GPUs that gave each digest.
using Votes = std::map<std::string, std::set<std::string>>;

/// Such a GPU has failed already, and must not take a sound one with it.
bool is_known_wrong(const results::JobResult& result, const std::string& uuid) {
  return std::ranges::any_of(result.mismatches, [&](const Mismatch& mismatch) {
    return !result.job.device.empty() || mismatch.device == uuid;
  });
}

std::map<Question, Votes> gather(const results::NodeResults& node) {
  std::map<std::tuple<std::string, std::string, std::string>, std::pair<std::size_t, Votes>> by_name;
  for (const auto& result : node.jobs) {
    std::map<std::string, std::size_t> given;
    for (const Answer& answer : result.answers) {
      const machine::Gpu* gpu = node.inventory.find_gpu(result.job.device.empty() ? answer.device : result.job.device);
      if (gpu == nullptr || is_known_wrong(result, gpu->uuid)) continue;
      const std::string model = fmt::format("{} {}", gpu->name, gpu->compute_capability.value_or(0));
      auto& [place, votes] = by_name[{result.job.key, model, answer.name}];
      place = std::max(place, given[gpu->uuid]++);
      votes[answer.digest].insert(gpu->uuid);
    }
  }
  std::map<Question, Votes> questions;
  for (auto& [name, answers] : by_name) {
    questions[{std::get<0>(name), std::get<1>(name), answers.first, std::get<2>(name)}] = std::move(answers.second);
  }
  return questions;
}

Finding disagreement(const machine::Inventory& inventory, const Question& question, const std::string& uuid,
                     const std::set<std::string>& others, bool is_outvoted) {
  const auto& [key, model, place, work] = question;
  Finding finding = finding_about(inventory, uuid, Status::fail, "gpus-disagree", key);
  std::set<std::string> names;
  for (const std::string& other : others) names.insert(subject_name(inventory, other));
  if (others.size() == 1) finding.peer = *others.begin();
  finding.detail = {{"work", work}};
  finding.message = fmt::format("In {}, it got another result than {} from the same work ({}).", key,
                                join({names.begin(), names.end()}, ", "), work);
  if (is_outvoted) {
    finding.cause = "Most GPUs of this model agree, so this one computed wrongly.";
    finding.action = "Take the part out of service, and send the run folder to its vendor.";
  } else {
    finding.cause = "One of them at least computed wrongly, and there is no majority to say which.";
    finding.action = "Run the same work on a third GPU of this model, and compare the answers in events.jsonl.";
  }
  return finding;
}

}  // namespace

std::vector<Finding> disagreements(const results::NodeResults& node) {
  std::vector<Finding> findings;
  std::set<std::pair<std::string, std::string>> blamed;
  for (auto& [question, votes] : gather(node)) {
    const std::string& key = std::get<0>(question);
    // A GPU that has been outvoted has no say in the later answers.
    std::size_t voters = 0;
    for (auto& [digest, uuids] : votes) {
      std::erase_if(uuids, [&](const std::string& uuid) { return blamed.contains({key, uuid}); });
      voters += uuids.size();
    }
    const auto& leading = *std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second.size(); });
    const bool has_majority = 2 * leading.second.size() > voters;
    for (const auto& [digest, uuids] : votes) {
      if (has_majority && digest == leading.first) continue;
      std::set<std::string> others;
      for (const auto& [other_digest, those] : votes) {
        if (has_majority ? other_digest == leading.first : other_digest != digest) {
          others.insert(those.begin(), those.end());
        }
      }
      for (const std::string& uuid : uuids) {
        if (!blamed.emplace(key, uuid).second) continue;
        findings.push_back(disagreement(node.inventory, question, uuid, others, has_majority));
      }
    }
  }
  return findings;
}

}  // namespace gpuvet::judge
