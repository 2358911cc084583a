#include "cli/fleet_commands.hpp"

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/check_steps.hpp"
#include "cli/fleet_session.hpp"
#include "cli/omissions.hpp"
#include "cli/run_score.hpp"
#include "judge/fleet/recheck.hpp"
#include "report/run_text.hpp"

namespace gpuvet::cli {
namespace {

constexpr std::size_t max_earlier_verdict_bytes = 256 * mib;

/// Records what earlier runs hold against nodes only by comparison: the run whose bad-nodes.txt names the hosts, and
/// the one whose bad-nodes.txt this run will replace.
RunSetup with_doubts(const Console& console, RunSetup setup, const Reach& reach) {
  std::vector<fs::path> lists;
  if (reach.host_file.filename() == "bad-nodes.txt") lists.push_back(reach.host_file);
  if (setup.output_dir) lists.push_back(fs::path(*setup.output_dir) / "bad-nodes.txt");
  for (const fs::path& list : lists) {
    const fs::path run = list.has_parent_path() ? list.parent_path() : ".";
    if (read_if_readable(list).value_or("").empty()) continue;
    try {
      const auto verdict = parse_json(read_user_text(run / "verdict.json", max_earlier_verdict_bytes));
      for (Json& doubt : judge::doubts_in(verdict.value_or(Json()), run.string())) {
        setup.options["doubted"].push_back(std::move(doubt));
      }
    } catch (const InputError& error) {
      console.warn(
          fmt::format("why the nodes of {} are bad is not known ({}); one that was slower than others can "
                      "pass without good nodes beside it",
                      list.string(), error.what()));
    }
  }
  return setup;
}

/// Among the nodes that are still there, and that have what each test needs.
suite::FleetPlan plan_pairs(FleetSession& session, const suite::Suite& pairs, const launch::Workers& workers) {
  const fleet::Conductor& conductor = session.conductor();
  // By the key and the obstacle.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> left_out;
  suite::FleetView view = session.view();
  view.waits_for_absent = false;
  view.tells_what_none_has = false;
  view.can_run = [&](std::size_t node, const suite::Entry& entry) {
    if (!conductor.is_present(node)) return false;
    const fleet::Survey& survey = *conductor.members()[node].survey;
    if (entry.needs_gpu && survey.inventory.gpus.empty()) return false;
    const auto obstacle = survey.obstacles.find(workers.offering(entry.benchmark)->catalogue.worker);
    if (obstacle == survey.obstacles.end()) return true;
    left_out[{entry.key, obstacle->second}].push_back(view.names[node]);
    return false;
  };
  suite::FleetPlan plan = suite::plan_fleet(pairs, view);
  // A test that lacks its library or hardware does not spoil the check of one machine either.
  for (results::Caveat& caveat : plan.caveats) caveat.is_warning = false;
  for (const auto& [cause, nodes] : left_out) {
    plan.caveats.push_back(suite::left_out(cause.first + " between nodes", nodes, printable(cause.second)));
    plan.caveats.back().check = cause.first;
  }
  if (view.names.size() == 1) plan.caveats.clear();
  return plan;
}

/// It connects nowhere, so it takes every node to be like this machine.
int show_plan(const Console& console, const Reach& reach, Session& local, const suite::Suite& suite) {
  if (reach.hosts.empty())
    throw InputError("--dry-run asks Slurm for nothing; name the nodes with -l in place of --slurm");
  const machine::Inventory& inventory = local.survey(suite_survey_limit);
  suite::FleetView view{.inventories = std::vector(reach.hosts.size(), &inventory),
                        .fabric = [](const network::Pattern&) -> network::Fabric {
                          throw InputError("--dry-run cannot plan the pattern topo-aware, which needs the nodes");
                        }};
  for (const network::Host& host : reach.hosts) view.names.push_back(host.name);
  view.missing_software = [&local, missing = missing_here(local.workers())](std::size_t, const suite::Entry& entry) {
    return missing.for_entry(entry, local.workers());
  };
  suite::FleetPlan plan = suite::plan_fleet(suite, view);
  for (const results::Caveat& caveat : plan.caveats) {
    if (!caveat.is_warning) console.say(caveat.message);
  }
  for (const std::string& warning : plan.warnings) console.warn(warning);
  console.say(fmt::format("This is the plan of {}, if {} like this machine.", view.names.front(),
                          view.names.size() == 1 ? "it is" : fmt::format("all {} nodes are", view.names.size())));
  Json options = Json::object();
  record_skips(options, suite, plan.rounds);

  Round first;
  for (Round& round : plan.rounds.front()) std::ranges::move(round, std::back_inserter(first));
  std::vector<results::FleetStep> steps;
  steps.reserve(plan.steps.size());
  for (suite::PlannedStep& step : plan.steps) steps.push_back({std::move(step.key), std::move(step.groups)});
  if (console.json) {
    print_json(with_skips({{"format", results::run_format},
                           {"rounds", Json::array({to_json(first)})},
                           {"nodes", view.names},
                           {"steps", to_json(steps)}},
                          options));
  } else {
    print(report::plan_text(inventory, first) + skips_text(options) +
          (plan.patterns.empty() ? "" : '\n' + plan.patterns));
  }
  return static_cast<int>(ExitCode::ok);
}

}  // namespace

int check_fleet(const Console& console, Reach reach, const launch::Workers& workers, const RunSetup& setup,
                bool strict) {
  const suite::Suite pairs = suite::load_suite(share_folder() / "data" / "check-pairs.yaml", {}, workers.benchmarks());
  const RunSetup recorded = with_doubts(console, setup, reach);
  FleetSession session(console, std::move(reach), workers);
  session.survey(judge::check_setup_from_json(setup.options).budget * survey_share_of_budget);
  begin_somewhere(console, recorded, [&](const RunSetup& tried) { session.begin(tried); });
  session.conductor().check();
  session.run(plan_pairs(session, pairs, workers));
  return session.finish(strict);
}

int run_on_fleet(const Console& console, Reach reach, Session& local, SuiteRun run, const OutputOptions& output) {
  prepare_suite(console, local, run, output);
  if (output.dry_run) return show_plan(console, reach, local, run.suite);
  run.setup = with_doubts(console, std::move(run.setup), reach);
  FleetSession session(console, std::move(reach), local.workers());
  session.survey(suite_survey_limit);
  suite::FleetPlan plan = session.plan(run.suite, session.view());
  record_skips(run.setup.options, run.suite, plan.rounds);
  warn_of_skips(console, run.setup.options);
  session.begin(run.setup);
  if (output.gets_info) session.conductor().gather_info();
  session.run(std::move(plan));
  return session.finish(false);
}

int resume_on_fleet(const Console& console, const HostOptions& hosts, Session& local, const fs::path& root,
                    results::RunRecord record) {
  refuse_to_resume_check(record, root);
  FleetSession session(console, reach_again(console, hosts, record.options.value("reach", Json()), record.node),
                       local.workers());
  session.resume(root, std::move(record), suite_survey_limit);
  return session.finish(false);
}

}  // namespace gpuvet::cli
