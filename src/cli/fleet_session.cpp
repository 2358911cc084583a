#include "cli/fleet_session.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "cli/fleet_conclusion.hpp"
#include "cli/fleet_topology.hpp"
#include "cli/omissions.hpp"
#include "cli/run_score.hpp"
#include "fleet/planning.hpp"
#include "network/host_list.hpp"

namespace gpuvet::cli {
namespace {

/// From here on, judging is a silence that wants explaining.
constexpr std::size_t slow_to_judge_nodes = 200;

/// A slip in DNS, the inventory or the SSH config would leave a machine unchecked under a name that passes.
std::vector<results::Caveat> twins_among(const fleet::Conductor& conductor) {
  std::map<std::string_view, std::vector<std::string>> names_of;
  for (std::size_t node = 0; node < conductor.names().size(); ++node) {
    const auto& survey = conductor.members()[node].survey;
    if (survey && !survey->machine.empty()) names_of[survey->machine].push_back(conductor.names()[node]);
  }
  std::vector<results::Caveat> twins;
  for (const auto& [machine, names] : names_of) {
    if (names.size() < 2) continue;
    twins.push_back({.code = "same-machine",
                     .check = "node",
                     .hosts = network::compress_hosts(names),
                     .message = "These names lead to one machine, so their jobs slow each other down, and any other "
                                "machine that was meant goes unchecked."});
  }
  return twins;
}

}  // namespace

FleetSession::FleetSession(const Console& console, Reach reach, const launch::Workers& workers)
    : console_(console), reach_(std::move(reach)), workers_(workers) {}

FleetSession::~FleetSession() {
  if (!is_under_way_) return;
  conductor_->progress().clear();
  advise_to_resume();
}

void FleetSession::allocate() {
  std::vector<std::string> options = reach_.slurm_options;
  if (options.empty() && reach_.hosts.empty() && environment_variable("SLURM_JOB_ID").value_or("").empty()) {
    console_.warn(
        "this is no Slurm allocation, so Slurm grants its default, usually one CPU of one node and no GPU; "
        "ask for yours as in --slurm-options='-N 16 --exclusive --gpus-per-node 8'");
  }
  if (!reach_.hosts.empty()) {
    std::vector<std::string> names;
    names.reserve(reach_.hosts.size());
    for (const network::Host& host : reach_.hosts) names.push_back(host.name);
    options.insert(options.end(),
                   {fmt::format("--nodes={}", names.size()), "--nodelist=" + network::compress_hosts(names)});
  }
  allocation_ = std::make_unique<remote::Allocation>(options, *interrupts_,
                                                     [&](const std::string& message) { console_.say(message); });
  if (const auto signal = interrupts_->signal()) throw Interrupted(*signal);
  reach_.access.slurm_job = allocation_->job();
  if (!reach_.hosts.empty()) return;
  std::vector<network::Host> granted;
  for (const std::string& name : allocation_->nodes()) granted.push_back({.name = name});
  reach_.set_hosts(std::move(granted));
}

void FleetSession::survey(Seconds limit) {
  interrupts_ = std::make_unique<launch::Interrupts>();
  if (reach_.is_by_slurm) allocate();
  links_ = remote::open_links(reach_.hosts, reach_.access);
  fleet::Voice voice{.say = [&](const std::string& message) { console_.say(message); },
                     .warn = [&](const std::string& message) { console_.warn(message); },
                     .is_verbose = console_.verbose,
                     .has_display = !console_.only_errors,
                     .has_colour = takes_colour(STDERR_FILENO)};
  conductor_ =
      std::make_unique<fleet::Conductor>(*links_, reach_.hosts, reach_.access.timeout, *interrupts_, std::move(voice));
  conductor_->survey(limit, seed_);
  if (interrupts_->signal()) throw Interrupted(leave().value_or(0));
  for (const results::Caveat& twins : twins_among(*conductor_)) console_.warn(twins.hosts + ": " + twins.message);
  switches_ = find_switches(reach_, *conductor_, *interrupts_);
}

suite::FleetView FleetSession::view() {
  suite::FleetView view{.names = conductor_->names(), .fabric = [this](const network::Pattern& pattern) {
                          network::Fabric fabric = find_fabric(pattern, *conductor_, *interrupts_);
                          switches_.merge(network::switches_of(fabric));
                          return fabric;
                        }};
  for (const fleet::Member& member : conductor_->members()) {
    view.inventories.push_back(member.survey ? &member.survey->inventory : nullptr);
  }
  view.missing_software = [this](std::size_t node, const suite::Entry& entry) {
    // A resumed run also plans the nodes that it knows only from its first try.
    const auto& survey = conductor_->members()[node].survey;
    return survey ? MissingSoftware{survey->obstacles, survey->missing_needs}.for_entry(entry, workers_) : "";
  };
  return view;
}

suite::FleetPlan FleetSession::plan(const suite::Suite& suite, const suite::FleetView& view) const {
  suite::FleetPlan plan = suite::plan_fleet(suite, view);
  for (const std::string& warning : plan.warnings) console_.warn(warning);
  std::vector<std::string> idle;
  for (std::size_t node = 0; node < view.names.size(); ++node) {
    if (view.inventories[node] != nullptr && plan.rounds[node].empty()) idle.push_back(view.names[node]);
  }
  if (!idle.empty()) {
    plan.caveats.push_back({"no-job", "node", network::compress_hosts(idle), "No job was planned there.", true});
  }
  return plan;
}

void FleetSession::add_twins(suite::FleetPlan& plan) const {
  std::ranges::move(twins_among(*conductor_), std::back_inserter(plan.caveats));
}

void FleetSession::begin(const RunSetup& setup) {
  if (setup.output_dir && setup.output_dir->empty()) throw InputError("--output-dir is empty");
  results::RunRecord record{.version = std::string(version()),
                            .command = setup.command,
                            .options = setup.options,
                            .node = host_name(),
                            .seed = seed_,
                            .start_time = unix_time() - since(start_).count(),
                            .nodes = conductor_->names()};
  record.options["reach"] = to_json(reach_);
  record.options["switches"] = switches_;
  auto folder = results::RunFolder::create(setup.output_dir, record);
  if (const auto& previous = folder.previous()) console_.say("The earlier run is now in " + previous->string());
  write_by_rename(folder.root() / "hostfile", join(record.nodes, "\n") + '\n');
  if (!setup.config.empty()) write_by_rename(folder.root() / "sb.config.yaml", setup.config);
  open(std::move(folder), std::move(record));
  is_under_way_ = true;
  ledger_->log(fmt::format("gpuvet {} {}, seed {}", version(), setup.command, seed_));
  fleet::record_survey(*ledger_, conductor_->members());
  conductor_->record_in(*ledger_);
}

void FleetSession::open(results::RunFolder folder, results::RunRecord record) {
  folder_ = std::make_unique<results::RunFolder>(std::move(folder));
  ledger_ = std::make_unique<fleet::Ledger>(folder_->root(), std::move(record));
}

void FleetSession::run(suite::FleetPlan plan) {
  add_twins(plan);
  fleet::add_plan(*ledger_, std::move(plan));
  run_recorded();
}

void FleetSession::run_recorded() {
  conductor_->run();
  fleet::run_retests(*ledger_, *conductor_, *interrupts_);
}

void FleetSession::resume(const fs::path& root, results::RunRecord record, Seconds survey_limit) {
  if (!std::ranges::equal(reach_.hosts, record.nodes, {}, &network::Host::name)) {
    throw InputError(fmt::format("the hosts in {} are not its nodes", (root / "run.json").string()));
  }
  seed_ = record.seed;
  open(results::RunFolder::open(root), std::move(record));
  const auto earlier = fleet::load_earlier_try(*ledger_);
  survey(survey_limit);
  fleet::turn_away_changed_nodes(earlier, *conductor_);

  suite::FleetView now = view();
  bool has_newcomer = false;
  for (std::size_t node = 0; node < earlier.size(); ++node) {
    has_newcomer = has_newcomer || (now.inventories[node] != nullptr && ledger_->node(node).rounds.empty());
    if (earlier[node]) now.inventories[node] = &*earlier[node];
  }
  std::optional<suite::FleetPlan> new_plan;
  if (has_newcomer || ledger_->is_plan_torn()) {
    const suite::Suite saved = suite::load_suite(root / "sb.config.yaml", {}, workers_.benchmarks());
    new_plan = plan(saved, now);
    record_skips(ledger_->record().options, saved, new_plan->rounds);
    add_twins(*new_plan);
  }

  is_under_way_ = true;
  // The first try's would be taken for this one's, if this one wrote none.
  for (const char* name : {results::page_file_name, "verdict.json", "bad-nodes.txt"}) fs::remove(root / name);
  ledger_->record().state = results::RunState::running;
  ledger_->record().options["reach"] = to_json(reach_);
  if (!switches_.empty()) ledger_->record().options["switches"] = switches_;
  ledger_->save_record();
  if (new_plan) fleet::replace_plan(*ledger_, std::move(*new_plan));
  const std::string message = "Resuming " + counted(fleet::settle_what_is_missing(*ledger_), "job");
  console_.say(message);
  ledger_->log(message);
  fleet::record_survey(*ledger_, conductor_->members());
  conductor_->record_in(*ledger_);
  run_recorded();
}

void FleetSession::advise_to_resume() const {
  if (ledger_->record().command != "run") return;
  console_.warn("some work is missing; finish it with: gpuvet run --resume " + shell_quote(folder_->root().string()));
}

std::optional<int> FleetSession::leave() {
  conductor_->dismiss();
  allocation_.reset();
  return interrupts_->signal();
}

int FleetSession::finish(bool strict) {
  const std::optional<int> signal = interrupts_->signal();
  leave();
  results::RunRecord& record = ledger_->record();
  record.state = signal ? results::RunState::interrupted : results::RunState::complete;
  const std::string folder = folder_->root().string();
  if (ledger_->size() >= slow_to_judge_nodes) console_.say("Judging " + counted(ledger_->size(), "node"));
  std::optional<FleetConclusion> conclusion;
  {
    // Only a new Ctrl-C stops the judging. What sends the other signals wants the results so far.
    launch::Interrupts later;
    conclusion = conclude_fleet(folder, record, workers_.benchmarks(), [&] { return later.signal() == SIGINT; });
  }
  // Readers take a run that has ended to have its verdict, and would find no fault in one that lacks it.
  if (!conclusion) record.state = results::RunState::running;
  ledger_->save_record();
  ledger_->log(conclusion ? fmt::format("verdict: {}", to_string(conclusion->judged.verdict.outcome()))
                          : "stopped while judging");
  is_under_way_ = false;
  interrupts_.reset();  // All else can be made again, and may take long or block.
  if (!conclusion) {
    const char* advice =
        record.command == "run" ? "judges them: gpuvet run --resume" : "shows them: gpuvet result report";
    console_.fail(
        fmt::format("stopped while judging; the results are kept, and this {} {}", advice, shell_quote(folder)),
        signal_exit_code(SIGINT));
    return signal_exit_code(SIGINT);
  }

  if (console_.json) {
    for (const std::string& note : conclusion->fleet.notes) console_.say(note);
  }
  write_fleet_page(console_, folder, record, std::move(conclusion->fleet));
  const Judged& judged = conclusion->judged;
  print_conclusion(console_, judged.verdict, judged.text, record, folder_->root());
  console_.say(fmt::format("It took {:.1f} s. Results are in {}", since(start_).count(), folder));
  bool is_short = signal.has_value();
  for (std::size_t node = 0; node < ledger_->size(); ++node) is_short = is_short || ledger_->node(node).absence;
  if (is_short) advise_to_resume();
  return signal ? signal_exit_code(*signal) : static_cast<int>(judged.verdict.exit_code(strict));
}

}  // namespace gpuvet::cli
