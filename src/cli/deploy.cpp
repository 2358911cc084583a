#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/fleet_session.hpp"
#include "cli/output_folder.hpp"
#include "cli/suite_run.hpp"
#include "launch/survey.hpp"
#include "launch/worker_vendor.hpp"
#include "network/host_list.hpp"

namespace gpuvet::cli {
namespace {

struct DeployOptions {
  HostOptions hosts;
  std::optional<std::string> output_dir;
};

Json node_json(const std::string& name, const fleet::Member& member) {
  if (member.absence)
    return {{"node", name}, {"state", to_string(member.absence->kind)}, {"cause", member.absence->cause}};
  const machine::Inventory& inventory = member.survey->inventory;
  return {{"node", name},
          {"state", member.was_copied ? "copied" : "present"},
          {"gpus", inventory.gpus.size()},
          {"driver", text_or_null(inventory.driver.version)},
          {"unavailable", member.survey->obstacles}};
}

bool is_for_amd(const std::string& name, const launch::Workers& workers) {
  return std::ranges::any_of(workers.all, [&](const launch::Worker& worker) {
    return worker.catalogue.worker == name && launch::vendor_of(worker) == machine::Vendor::amd;
  });
}

std::string node_text(const fleet::Member& member, const launch::Workers& workers) {
  if (member.absence) return fmt::format("  {}: {}\n", to_string(member.absence->kind), member.absence->cause);
  const machine::Inventory& inventory = member.survey->inventory;
  std::string text = member.was_copied ? "  gpuvet was copied; " : "  gpuvet was there already; ";
  text += inventory.gpus.empty()
              ? "no GPU: " + printable(launch::why_no_gpu(inventory)) + '\n'
              : fmt::format("{} x {}, driver {}\n", inventory.gpus.size(), printable(inventory.gpus.front().name),
                            printable(inventory.driver.version));
  for (const auto& [worker, obstacle] : member.survey->obstacles) {
    if (!inventory.is_amd() && is_for_amd(worker, workers)) continue;
    text += fmt::format("  worker {} cannot run: {}\n", printable(worker), printable(obstacle));
  }
  return text;
}

int deploy(const Console& console, const DeployOptions& options) {
  Reach reach = reach_of(console, options.hosts);
  reach.access.verifies_copy = true;
  const fs::path file = options.output_dir ? make_output_folder(options.output_dir) / "deploy.json" : fs::path();
  const launch::Workers workers = find_workers(console);
  Json nodes = Json::array();
  std::map<std::string, std::vector<std::string>> alike;
  std::size_t ready = 0;
  {
    FleetSession session(console, std::move(reach), workers);
    session.survey(suite_survey_limit);
    if (const auto signal = session.leave()) throw Interrupted(*signal);
    const std::vector<std::string>& names = session.conductor().names();
    for (std::size_t node = 0; node < names.size(); ++node) {
      const fleet::Member& member = session.conductor().members()[node];
      nodes.push_back(node_json(names[node], member));
      alike[node_text(member, workers)].push_back(names[node]);
      ready += member.absence ? 0 : 1;
    }
  }
  const Json document{{"format", 1}, {"nodes", nodes}};
  if (!file.empty()) write_by_rename(file, dump_json(document, 2) + '\n');
  if (console.json) {
    print_json(document);
  } else {
    for (const auto& [text, names] : alike) print(network::compress_hosts(names) + '\n' + text);
    print(fmt::format("\n{} of {} ready\n", ready, counted(nodes.size(), "node")));
  }
  return static_cast<int>(ready == nodes.size() ? ExitCode::ok : ExitCode::incomplete);
}

}  // namespace

CommandSpec deploy_spec() {
  const auto options = std::make_shared<DeployOptions>();
  CommandSpec spec{.name = "deploy",
                   .summary = "Copy gpuvet to each node, and say what can run there",
                   .options = {{"--output-dir", "DIR", "Also write deploy.json here", &options->output_dir}},
                   .run = [options](const Console& console) { return deploy(console, *options); }};
  add_host_options(spec.options, options->hosts);
  return spec;
}

}  // namespace gpuvet::cli
