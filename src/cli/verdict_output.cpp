#include "cli/verdict_output.hpp"

#include "cli/session.hpp"

namespace gpuvet::cli {

void add_verdict_options(std::vector<Option>& options, VerdictOptions& verdict) {
  options.push_back({"--strict", "", "Exit with 1 on a warning too", &verdict.strict});
}

int deliver(const Console& console, const VerdictOptions& options, const std::string& /*command*/,
            const std::function<Judged()>& work) {
  const Judged judged = work();
  if (console.json) {
    print_json(to_json(judged.verdict));
  } else {
    print(judged.text);
  }
  if (!judged.remark.empty()) console.say(judged.remark);
  return judged.signal ? signal_exit_code(*judged.signal) : static_cast<int>(judged.verdict.exit_code(options.strict));
}

std::string last_verdict_metrics() { return {}; }

}  // namespace gpuvet::cli
