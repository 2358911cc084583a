#include "judge/skips.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "results/scoring.hpp"

namespace gpuvet::judge {

Verdict with_skips(Verdict verdict, const results::RunRecord& record) {
  const std::string code = "not-planned";
  for (const results::Skip& skip : results::skips_in(record)) {
    const auto tells_it = [&](const Finding& finding) { return finding.code == code && finding.check == skip.key; };
    if (std::ranges::any_of(verdict.findings, tells_it)) continue;
    verdict.findings.push_back({.status = Status::unchecked,
                                .code = code,
                                .check = skip.key,
                                .node = record.is_fleet() ? "" : record.node,
                                .message = fmt::format("{} was skipped: {}.", skip.key, skip.reason),
                                .subject = record.is_fleet() ? "fleet" : "host"});
  }
  return verdict;
}

}  // namespace gpuvet::judge
