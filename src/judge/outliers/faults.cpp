#include "judge/outliers/faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "judge/check_tests.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::judge::fleet {
namespace {

using results::is_missing;

/// What fewer nodes have is their extra, not the others' lack.
bool is_notable(std::size_t having, std::size_t nodes) { return having >= 2 && 10 * having >= nodes; }

/// Whether one node may report it for several that ran it together.
bool may_be_shared(const MetricKind& kind) {
  constexpr std::array<std::string_view, 11> of_several{"nccl",   "rccl",     "ib-traffic",    "tcp-",
                                                        "gpcnet", "sharding", "communication", "dist-",
                                                        "model",  "megatron", "pytorch"};
  const auto is_named = [&](std::string_view name) { return kind.benchmark.find(name) != std::string::npos; };
  return std::ranges::any_of(of_several, is_named) || (kind.domain == Domain::other && !kind.rank);
}

enum class Fault {
  wrong,
  failed,
  unmeasured,
  empty,
  missing,
  lacking,
  blank,
  implausible,
  interrupted,
  cut_short,
  partly_run,
  left_out
};

struct Wording {
  Status status;
  const char* code;
  /// With the part, the keys, the metrics, and the first metric's value.
  const char* message;
  const char* cause;
  const char* action;
};

/// By Fault, the gravest first.
constexpr std::array<Wording, 12> wordings{{
    {Status::fail, "failed-test", "{0} failed {1}: {2} is {3:g}.", "It gave wrong answers, or the test broke off.",
     "Take the node out of service, and read the job's output.log."},
    {Status::fail, "failed-benchmark", "{0} failed {1}, with return code {3:g}.", "",
     "Read the job's output.log on the node, and run it again."},
    {Status::fail, "no-measurement", "{0} has no speed in {1}: {2} is {3:g}.",
     "The call failed, or nothing got through.", "Read the job's output.log on the node, and run it again."},
    {Status::fail, "no-measurement", "{0} has no figure in {1}, though its return code is 0.",
     "Its figures are NaN, null or absent.", "Read the job's output.log on the node, and run it again."},
    {Status::fail, "missing-benchmark", "{0} has no result of {1}, which most like nodes have.",
     "It did not run there, or its results were not collected.", "Run it on the node."},
    {Status::fail, "missing-metric", "{0} lacks {2}, which most like nodes have.",
     "A GPU or an adapter is gone, a job died, or the benchmark had other parameters.",
     "Run `gpuvet node health` on the node, and the benchmark again."},
    {Status::error, "no-measurement", "{0} has no figure for {2}, and nor has any other.",
     "It is NaN or null wherever it is given.", "Read the job's output.log on the node, and run it again."},
    {Status::error, "no-measurement", "{0} has a figure in {1} that nothing can reach: {2} is {3:g}.",
     "Its clock or its count of the work is wrong.", "Run it again."},
    {Status::error, "interrupted", "{0} had not finished {1} when the run was stopped.", "",
     "Resume the run, or run it again."},
    {Status::warn, "cut-short", "{0} did not finish {1}, with return code {3:g}.",
     "Either check's budget ran out or the job hung; only the run's verdict.json says which.",
     "Give the run folder, not just its summary."},
    {Status::warn, "partly-run", "{0} lacks results of {1} that some like nodes have.", "",
     "Run it on the node, unless it is meant only for those."},
    {Status::unchecked, "left-out", "{0} was not tested in all of {1}.", "Its check left that out.",
     "Check again with a larger --budget."},
}};

class FaultFinder {
 public:
  FaultFinder(const Table& table, const Nodes& group)
      : table_(table), group_(group), keys_(table.keys().size()), nodes_(group.size(), Node(keys_.size())) {
    for (const std::size_t metric : table.metrics()) {
      if (const auto key = table.key_of(metric)) keys_[*key].push_back(metric);
    }
    for (const CheckTest& test : check_tests()) (test.essential ? essential_ : optional_).insert(test.key);
    for (const auto& problem : table.fleet().problems) {
      using Kind = results::FleetProblem::Kind;
      if (problem.kind != Kind::repeated_node && problem.kind != Kind::repeated_metric) damaged_.insert(problem.node);
    }
  }

  std::vector<NodeFaults> run(const Comparison& comparison) {
    for (std::size_t key = 0; key < keys_.size(); ++key) note_presence(key);
    for (std::size_t i = 0; i < nodes_.size(); ++i) nodes_[i].is_check = is_check(i);
    for (std::size_t key = 0; key < keys_.size(); ++key) {
      for (const std::size_t metric : keys_[key]) find_failures(key, metric);
      find_missing_key(key);
      find_missing_metrics(key);
    }
    std::vector<NodeFaults> all;
    all.reserve(nodes_.size());
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      for (const std::size_t metric : comparison.nodes[i].unmeasured) add_unmeasured(i, metric);
      all.push_back({findings_of(i), std::move(nodes_[i].has_key)});
    }
    return all;
  }

 private:
  struct Node {
    explicit Node(std::size_t keys) : has_key(keys), has_failed(keys) {}

    std::vector<bool> has_key;
    std::vector<bool> has_failed;
    bool is_check = false;
    /// The metrics behind each fault in each key.
    std::map<std::pair<Fault, std::size_t>, std::vector<std::size_t>> faults;
  };

  const std::vector<double>& values(std::size_t metric) const { return table_.fleet().metrics[metric].values; }

  void note_presence(std::size_t key) {
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      nodes_[i].has_key[key] =
          std::ranges::any_of(keys_[key], [&](std::size_t metric) { return !is_missing(values(metric)[group_[i]]); });
    }
  }

  /// A summary without its folder is known by its keys.
  bool is_check(std::size_t i) const {
    if (const std::string& command = table_.details(group_[i]).command; !command.empty()) return command == "check";
    return std::ranges::all_of(essential_, [&](const std::string& name) {
      const auto key = std::ranges::find(table_.keys(), name);
      return key != table_.keys().end() && nodes_[i].has_key[key - table_.keys().begin()];
    });
  }

  bool is_optional(std::size_t i, std::size_t key) const {
    return nodes_[i].is_check && optional_.contains(table_.keys()[key]);
  }

  /// Check passes a GPU whose further tests had no time or no library.
  Fault fault_of_code(std::size_t i, std::size_t key, std::size_t metric, double code) const {
    const bool is_second = nodes_[i].is_check && !table_.kinds()[metric].first_key.empty();
    if (!is_optional(i, key) && !is_second)
      return code == return_code::interrupted ? Fault::interrupted : Fault::failed;
    if (code == return_code::timeout || code == return_code::interrupted) {
      return table_.details(group_[i]).verdict.empty() ? Fault::cut_short : Fault::left_out;
    }
    const bool is_absence = code == return_code::no_supported_precision || code == return_code::binary_missing ||
                            code == return_code::unsupported_architecture;
    return is_absence ? Fault::left_out : Fault::failed;
  }

  void find_failures(std::size_t key, std::size_t metric) {
    const MetricRole role = table_.kinds()[metric].role;
    if (role == MetricRole::speed) return;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const double value = values(metric)[group_[i]];
      if (is_missing(value) || (role == MetricRole::pass_flag ? value >= 1 : value == 0)) continue;
      const Fault fault = role == MetricRole::return_code ? fault_of_code(i, key, metric, value) : Fault::wrong;
      nodes_[i].faults[{fault, key}].push_back(metric);
      nodes_[i].has_failed[key] = true;
    }
  }

  /// What a damaged result lacks is not known to be missing.
  bool is_damaged(std::size_t i) const { return damaged_.contains(table_.fleet().nodes[group_[i]].name); }

  void find_missing_key(std::size_t key) {
    const auto having =
        static_cast<std::size_t>(std::ranges::count_if(nodes_, [&](const Node& node) { return node.has_key[key]; }));
    if (!is_notable(having, nodes_.size())) return;
    const Fault fault = 2 * having >= nodes_.size() ? Fault::missing : Fault::partly_run;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].has_key[key] || is_damaged(i)) continue;
      nodes_[i].faults.try_emplace({is_optional(i, key) ? Fault::left_out : fault, key});
    }
  }

  bool has(std::size_t i, std::size_t metric) const { return !is_missing(values(metric)[group_[i]]); }

  bool has_second_rank(const MetricKind& kind) const { return table_.metric_named(kind.stem + ":1").has_value(); }

  /// The metrics of one rank of a key.
  struct Job {
    std::vector<std::size_t> return_codes;
    std::vector<std::size_t> figures;
  };

  /// For a speed that most nodes lack, which their number alone does not make a fault.
  void find_unreported(std::size_t key, std::size_t metric, const Job& job, const std::vector<std::size_t>& lacking,
                       bool do_some_have) {
    const bool is_own = !may_be_shared(table_.kinds()[metric]);
    const bool is_blank = std::ranges::all_of(values(metric), is_missing);
    for (const std::size_t i : lacking) {
      const auto is_there = [&](std::size_t other) { return has(i, other); };
      const bool has_code = std::ranges::any_of(job.return_codes, is_there);
      if (!has_code && !job.return_codes.empty()) continue;
      const bool is_empty = is_own && has_code && std::ranges::none_of(job.figures, is_there);
      if (!is_empty && !is_blank && !(is_own && do_some_have)) continue;
      const Fault fault = is_empty ? Fault::empty : is_blank ? Fault::blank : Fault::partly_run;
      nodes_[i].faults[{is_optional(i, key) ? Fault::left_out : fault, key}].push_back(metric);
    }
  }

  void find_missing_metrics(std::size_t key) {
    std::map<std::optional<int>, Job> jobs;
    for (const std::size_t metric : keys_[key]) {
      const MetricKind& kind = table_.kinds()[metric];
      if (!kind.first_key.empty()) continue;
      Job& job = jobs[kind.rank];
      (kind.role == MetricRole::return_code ? job.return_codes : job.figures).push_back(metric);
    }
    std::vector<std::size_t> ran_well;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].has_key[key] && !nodes_[i].has_failed[key] && !is_damaged(i)) ran_well.push_back(i);
    }
    std::vector<std::size_t> lacking;
    for (const std::size_t metric : keys_[key]) {
      const MetricKind& kind = table_.kinds()[metric];
      if (!kind.first_key.empty()) continue;
      // What rank 0 alone reports has ":0" only on a node where another rank failed.
      const bool may_be_plain = kind.rank == 0 && kind.role == MetricRole::speed && !has_second_rank(kind);
      const auto plain = may_be_plain ? table_.metric_named(kind.stem) : std::nullopt;
      lacking.clear();
      std::ranges::copy_if(ran_well, std::back_inserter(lacking),
                           [&](std::size_t i) { return !has(i, metric) && !(plain && has(i, *plain)); });
      // In a benchmark of pairs half of the nodes report, but every job has a return code.
      const std::size_t having = ran_well.size() - lacking.size();
      const bool is_usual = having > lacking.size();
      const bool do_some_have = is_notable(having, ran_well.size());
      if (!is_usual && kind.role == MetricRole::speed)
        find_unreported(key, metric, jobs.at(kind.rank), lacking, do_some_have);
      if (!is_usual && (kind.role != MetricRole::return_code || !do_some_have)) continue;
      const Fault fault = is_usual ? Fault::lacking : Fault::partly_run;
      for (const std::size_t i : lacking)
        nodes_[i].faults[{is_optional(i, key) ? Fault::left_out : fault, key}].push_back(metric);
    }
  }

  void add_unmeasured(std::size_t i, std::size_t metric) {
    const MetricKind& kind = table_.kinds()[metric];
    const double value = values(metric)[group_[i]];
    // SuperBench's gpu-stream has this for a peak that it does not know.
    if ((kind.unit == "%" && value == -1) || nodes_[i].has_failed[*table_.key_of(metric)]) return;
    const bool is_too_good = kind.better == Better::higher ? value > 0 : value == 0;
    nodes_[i].faults[{is_too_good ? Fault::implausible : Fault::unmeasured, *table_.key_of(metric)}].push_back(metric);
  }

  /// Empty if the fault is not that of some GPUs.
  std::vector<int> gpus_of(std::size_t i, Fault fault, const std::vector<std::size_t>& metrics) const {
    std::set<int> gpus;
    for (const std::size_t metric : metrics) {
      if (const auto gpu = table_.gpu_of(group_[i], metric)) gpus.insert(*gpu);
    }
    // The links of one GPU that is gone name all the others too.
    const bool is_vague = fault == Fault::left_out || (fault >= Fault::lacking && gpus.size() > 1);
    return is_vague ? std::vector<int>() : std::vector(gpus.begin(), gpus.end());
  }

  /// One for each fault of each part, over all keys.
  NodeFindings findings_of(std::size_t i) const {
    struct Behind {
      std::vector<std::size_t> keys;
      std::vector<std::size_t> metrics;
    };
    std::map<std::pair<Fault, std::vector<int>>, Behind> by_part;
    for (const auto& [id, metrics] : nodes_[i].faults) {
      const auto [fault, key] = id;
      if (fault == Fault::failed && nodes_[i].faults.contains({Fault::wrong, key})) continue;
      Behind& behind = by_part[{fault, gpus_of(i, fault, metrics)}];
      behind.keys.push_back(key);
      behind.metrics.insert(behind.metrics.end(), metrics.begin(), metrics.end());
    }
    NodeFindings findings;
    for (const auto& [id, behind] : by_part) {
      findings.push_back(describe(group_[i], id.first, id.second, behind.keys, behind.metrics));
    }
    return findings;
  }

  NodeFinding describe(std::size_t node, Fault fault, const std::vector<int>& gpus,
                       const std::vector<std::size_t>& keys, const std::vector<std::size_t>& metrics) const {
    const Wording& said = wordings.at(static_cast<std::size_t>(fault));
    const auto gpu = gpus.size() == 1 ? std::optional(gpus.front()) : std::nullopt;
    std::vector<std::string> key_names;
    std::vector<std::string> names;
    NodeFinding result{.finding = {}, .severity = 2 - static_cast<double>(fault) / wordings.size()};
    for (const std::size_t key : keys) {
      key_names.push_back(table_.keys()[key]);
      result.keys.emplace_back(key, KeyStanding{.gpu = gpu});
    }
    names.reserve(metrics.size());
    for (const std::size_t metric : metrics) names.push_back(table_.fleet().metrics[metric].name);

    const double value = metrics.empty() ? results::missing : values(metrics.front())[node];
    Finding& finding = result.finding;
    finding = table_.finding(node, gpu, said.status, said.code, names.empty() ? key_names.front() : names.front());
    if (gpus.size() > 1) finding.subject = table_.gpus_name(node, gpus);
    finding.message =
        fmt::format(fmt::runtime(said.message), gpus.empty() ? "The node" : finding.subject, some_of(key_names),
                    fault == Fault::lacking || fault == Fault::blank ? some_of(names, 2) : finding.check, value);
    finding.cause = said.cause;
    finding.action = said.action;
    if (std::isfinite(value)) finding.value = value;
    finding.detail = {{"keys", key_names}, {"metrics", names}};
    if (gpu) finding.detail["gpu"] = *gpu;
    return result;
  }

  const Table& table_;
  const Nodes& group_;
  /// The metrics of each key.
  std::vector<std::vector<std::size_t>> keys_;
  std::vector<Node> nodes_;
  std::set<std::string> essential_;
  std::set<std::string> optional_;
  std::set<std::string> damaged_;
};

}  // namespace

std::vector<NodeFaults> find_faults(const Table& table, const Nodes& group, const Comparison& comparison) {
  return FaultFinder(table, group).run(comparison);
}

}  // namespace gpuvet::judge::fleet
