#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "launch/worker_loading.hpp"

namespace gpuvet::cli {
namespace {

int show_version(const Console& console) {
  std::string text = fmt::format("gpuvet {}\n", version());
  Json workers = Json::array();
  const launch::Workers found = find_workers(console);
  launch::Interrupts interrupts;
  const std::vector<launch::Loading> loadings = launch::try_loading(found, interrupts);
  if (const auto signal = interrupts.signal()) throw Interrupted(*signal);
  for (std::size_t i = 0; i < loadings.size(); ++i) {
    const std::string& name = found.all[i].catalogue.worker;
    const auto& [obstacle, notes] = loadings[i];
    text += fmt::format("worker {}: {}\n", printable(name),
                        obstacle.empty() ? "available" : "cannot run: " + printable(obstacle, 1000));
    for (const std::string& note : notes) text += fmt::format("  {}\n", printable(note));
    workers.push_back(
        {{"name", name}, {"available", obstacle.empty()}, {"reason", text_or_null(obstacle)}, {"notes", notes}});
  }
  if (console.json) {
    print_json({{"version", version()}, {"protocol", protocol_version}, {"workers", workers}});
  } else {
    print(text);
  }
  return static_cast<int>(ExitCode::ok);
}

}  // namespace

CommandSpec version_spec() {
  return {.name = "version", .summary = "Show the release, and which workers can run here", .run = show_version};
}

}  // namespace gpuvet::cli
