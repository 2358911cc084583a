#include "results/agreement.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace gpuvet::results {
namespace {

/// A job's key, a GPU's name and its compute capability.
using Electorate = std::tuple<std::string, std::string, std::optional<int>>;

/// One piece of work.
struct Question {
  std::string name;
  /// Among the answers of one GPU.
  std::size_t place = 0;
  /// The GPUs that gave each digest.
  std::map<std::string, std::set<std::string>> votes = {};
};

/// A job that was given one GPU can have used no other, whatever its worker calls it.
std::string device_of(const JobResult& result, const std::string& named) {
  return result.job.device.empty() ? named : result.job.device;
}

/// Such a GPU has failed already, and must not take a sound one with it.
bool is_known_wrong(const JobResult& result, const std::string& uuid) {
  return std::ranges::any_of(result.mismatches,
                             [&](const Mismatch& one) { return device_of(result, one.device) == uuid; });
}

std::map<Electorate, std::map<std::string, Question>> gather(const NodeResults& node) {
  std::map<Electorate, std::map<std::string, Question>> all;
  for (const auto& result : node.jobs) {
    std::map<std::string, std::size_t> given;
    for (const Answer& answer : result.answers) {
      const machine::Gpu* gpu = node.inventory.find_gpu(device_of(result, answer.device));
      if (gpu == nullptr || is_known_wrong(result, gpu->uuid)) continue;
      Question& question = all[{result.job.key, gpu->name, gpu->compute_capability}][answer.name];
      question.name = answer.name;
      question.place = std::max(question.place, given[gpu->uuid]++);
      question.votes[answer.digest].insert(gpu->uuid);
    }
  }
  return all;
}

/// Adds to `blamed`, whose GPUs have no say.
void vote(Question question, std::map<std::string, Mismatch>& blamed) {
  std::size_t voters = 0;
  for (auto& [digest, uuids] : question.votes) {
    std::erase_if(uuids, [&](const std::string& uuid) { return blamed.contains(uuid); });
    voters += uuids.size();
  }
  const auto& leading =
      *std::ranges::max_element(question.votes, {}, [](const auto& one) { return one.second.size(); });
  const bool has_majority = 2 * leading.second.size() > voters;
  for (const auto& [digest, uuids] : question.votes) {
    if (has_majority && digest == leading.first) continue;
    std::set<std::string> others;
    for (const auto& [theirs, those] : question.votes) {
      if (has_majority ? theirs == leading.first : theirs != digest) others.insert(those.begin(), those.end());
    }
    for (const std::string& uuid : uuids) {
      blamed.emplace(
          uuid, Mismatch{.message = "it got another result than GPUs of its model",
                         .device = uuid,
                         .peer = others.size() == 1 ? *others.begin() : "",
                         .detail = {{"work", question.name}, {"disagrees_with", others}, {"outvoted", has_majority}}});
    }
  }
}

void blame(ComparedResults& node, const std::string& key, const Mismatch& mismatch) {
  const auto result = std::ranges::find_if(node.jobs, [&](const JobResult& one) {
    return one.job.key == key && std::ranges::any_of(one.answers, [&](const Answer& answer) {
             return device_of(one, answer.device) == mismatch.device;
           });
  });
  node.blamed_jobs.insert(static_cast<std::size_t>(result - node.jobs.begin()));
  result->mismatches.push_back(mismatch);
  for (Figure& figure : result->figures) {
    if (figure.metric.ends_with("_pass") && device_of(*result, figure.device) == mismatch.device) figure.value = 0;
  }
}

}  // namespace

ComparedResults with_disagreements(NodeResults uncompared) {
  ComparedResults node{std::move(uncompared)};
  for (auto& [electorate, by_name] : gather(node)) {
    std::vector<Question> questions;
    questions.reserve(by_name.size());
    for (auto& [name, question] : by_name) questions.push_back(std::move(question));
    // A later answer may only inherit the fault of an earlier one.
    std::ranges::stable_sort(questions, {}, &Question::place);
    std::map<std::string, Mismatch> blamed;
    for (Question& question : questions) vote(std::move(question), blamed);
    for (const auto& [uuid, mismatch] : blamed) blame(node, std::get<0>(electorate), mismatch);
  }
  return node;
}

}  // namespace gpuvet::results
