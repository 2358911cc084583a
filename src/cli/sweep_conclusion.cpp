#include "cli/sweep_conclusion.hpp"

#include <unistd.h>

#include "judge/sharing/advice.hpp"
#include "report/page/run_page.hpp"
#include "report/sweep_text.hpp"

namespace gpuvet::cli {

int conclude_sweep(const Console& console, Session& session, const results::SweepRecord& record, bool strict) {
  Json document;
  // Written here, they are on disk before run.json says that the run is complete.
  const page::Judgement finished = session.finish_with([&](page::Judgement& judged) {
    const auto& advice = judged.advice.emplace(sharing::advise(record, judged.node, session.stopped_by().has_value()));
    document = to_json(advice);
    write_by_rename(session.folder() / results::sweep_document_name, dump_json(document, 2) + '\n');
    write_by_rename(session.folder() / results::sweep_points_name, points_csv(advice));
    judged.verdict = advice.verdict;
  });
  console.say("Results are in " + session.folder().string());
  if (console.json) {
    print_json(document);
  } else {
    print(report::sweep_text(*finished.advice, console.verbose, takes_colour(STDOUT_FILENO)));
  }
  return session.exit_code(finished.verdict, strict);
}

}  // namespace gpuvet::cli
