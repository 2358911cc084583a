#include "judge/caveats.hpp"

#include "base/text.hpp"
#include "results/caveat.hpp"

namespace gpuvet::judge {

Verdict with_caveats(Verdict verdict, const results::RunRecord& record) {
  for (const results::Caveat& caveat : results::caveats_in(record)) {
    verdict.findings.push_back({.status = caveat.is_warning ? Status::warn : Status::unchecked,
                                .code = caveat.code,
                                .check = caveat.check,
                                .node = record.is_fleet() ? "" : record.node,
                                .message = caveat.message,
                                .subject = printable(caveat.hosts, 100),
                                .detail = {{"hosts", caveat.hosts}}});
  }
  return verdict;
}

}  // namespace gpuvet::judge
