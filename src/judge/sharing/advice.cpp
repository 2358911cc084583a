#include "judge/sharing/advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/names.hpp"
#include "judge/jobs.hpp"
#include "judge/sharing/recommendation.hpp"

namespace gpuvet::sharing {
namespace {

using judge::Finding;
using judge::Status;

constexpr std::array<std::string_view, 4> outcome_names{"recommended", "unmet", "too-large", "no-target"};
constexpr const char* unmet_code = "target-unmet";

Finding& add_finding(Advice& advice, Status status, std::string code, const std::string& gpu, std::string message) {
  return advice.verdict.findings.emplace_back(Finding{.status = status,
                                                      .code = std::move(code),
                                                      .check = "sweep",
                                                      .device = gpu,
                                                      .message = std::move(message),
                                                      .subject = gpu_name(advice.record, gpu)});
}

void add_gaps(Advice& advice) {
  for (const Discarded& one : advice.measured.discarded) {
    if (one.has_failed && one.job.voided.empty()) continue;
    std::erase_if(advice.verdict.findings, [&](const Finding& finding) {
      return finding.check == one.job.key && finding.status == Status::pass;
    });
    Finding& finding =
        add_finding(advice, Status::error, "job-discarded", one.job.gpu,
                    fmt::format("{} under {} does not count: {}.", one.job.model, layout_name(one.job), one.reason));
    finding.check = one.job.key;
    finding.action = "Remove the cause, and run the sweep again.";
  }
  for (const results::LeftOutLayout& one : advice.record.left_out) {
    add_finding(advice, Status::unchecked, "layout-left-out", one.gpu,
                fmt::format("{} was left out: {}.", layout_name(one.layout), one.reason));
  }
  for (const std::string& problem : advice.record.problems) {
    add_finding(advice, Status::error, "sweep-problem", "", problem).subject = "sweep";
  }
}

/// The other first runs that say where `large` would fit. A job file's job has only its own.
std::vector<const Measurement*> fitting_peers(const Measurement& large, const std::vector<Measurement>& points) {
  std::vector<const Measurement*> peers;
  for (const Measurement& one : points) {
    const bool is_peer = large.is_comparable() ? one.is_comparable() : one.job.key == large.job.key;
    if (is_peer && one.fits() && one.subject() == large.subject()) peers.push_back(&one);
  }
  return peers;
}

std::string way_to_fit(const Measurement& large, const std::vector<const Measurement*>& peers) {
  const Measurement* smaller = nullptr;
  const Measurement* elsewhere = nullptr;
  const auto memory = [](const Measurement* one) { return one->job.layout.partition.memory_gib.value_or(HUGE_VAL); };
  for (const Measurement* one : peers) {
    if (one->job.layout == large.job.layout) {
      if (one->point.batch_size < large.point.batch_size) smaller = one;
    } else if (one->point.batch_size >= large.point.batch_size &&
               (elsewhere == nullptr || memory(one) < memory(elsewhere))) {
      elsewhere = one;
    }
  }
  std::vector<std::string> ways;
  if (smaller != nullptr) ways.push_back(fmt::format("batch {} there", smaller->point.batch_size));
  if (elsewhere != nullptr) ways.push_back(fmt::format("{} for this batch", layout_name(elsewhere->job.layout)));
  if (!ways.empty()) return fmt::format("Choose what fits: {}.", join(ways, ", or "));
  return fmt::format("Try {}a lower precision, or fewer tenants with more memory each.",
                     large.point.batch_size > 1 ? "a smaller batch, " : "");
}

/// Once for each case and layout, at the least batch that is too large.
void add_too_large(Advice& advice) {
  const Measurement* told = nullptr;
  for (const Measurement& one : advice.measured.points) {
    if (one.fits() || one.is_second_run || one.is_set_aside) continue;
    if (told != nullptr && told->job.key == one.job.key && told->subject() == one.subject()) continue;
    told = &one;
    const auto peers = fitting_peers(one, advice.measured.points);
    const auto memory = one.job.layout.partition.memory_gib;
    const bool is_undivided = one.is_comparable() && one.job.layout == SweepLayout{};
    Finding& finding = add_finding(
        advice, peers.empty() ? Status::error : Status::unchecked, "model-too-large", one.job.gpu,
        fmt::format("{} {} with batch {}{} is too large for {}{}.", one.job.model, one.job.workload,
                    one.point.batch_size, one.point.seq_len ? fmt::format(" and length {}", *one.point.seq_len) : "",
                    is_undivided ? "the whole of it" : layout_name(one.job),
                    memory ? fmt::format(", which has {:.3g} GiB a tenant", *memory) : ""));
    finding.check = one.job.key;
    finding.action = way_to_fit(one, peers);
  }
}

}  // namespace

Advice advise(const results::SweepRecord& record, const results::ComparedResults& node, bool was_cut_short) {
  Advice advice{.record = record, .measured = read_measurements(record, node), .verdict = judge::judge_run(node)};
  for (const Case& subject : advice.measured.cases()) {
    const Recommendation& one = advice.recommendations.emplace_back(
        recommend(rank_layouts(subject, advice.measured, record, node), advice.measured, record.target));
    if (one.outcome != Outcome::unmet) continue;
    Finding& finding = add_finding(advice, Status::warn, unmet_code, subject.gpu,
                                   fmt::format("{} for {}.", one.headline, case_name(record, subject)));
    if (one.nearest_miss) finding.value = (*one.nearest_miss)[quantity::slo_latency];
    finding.expected = record.target->limit_ms;
    finding.unit = "ms";
    finding.action = join(one.notes, " ");
  }
  add_gaps(advice);
  add_too_large(advice);
  if (was_cut_short) {
    Finding& finding = add_finding(advice, Status::error, "interrupted", "", "The sweep did not reach its end.");
    finding.subject = "sweep";
    finding.action = "Run it again.";
  }
  for (Finding& finding : advice.verdict.findings) finding.node = node.inventory.node;
  return advice;
}

bool is_recommended(const Advice& advice, const Measurement& one) {
  return std::ranges::any_of(advice.recommendations, [&](const Recommendation& made) {
    return made.choice && made.choice->first.job.key == one.job.key && made.choice->first.point == one.point;
  });
}

bool is_told_by_recommendation(const judge::Finding& finding) { return finding.code == unmet_code; }

std::string_view to_string(Outcome outcome) { return name_of(outcome, outcome_names); }

}  // namespace gpuvet::sharing
