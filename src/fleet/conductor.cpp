#include "fleet/conductor.hpp"

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "fleet/wire.hpp"
#include "results/monitor_summary.hpp"

// Reaching the nodes, and what they report. Their rounds are dealt out in conductor_rounds.cpp.
namespace gpuvet::fleet {
namespace {

std::vector<std::string> names_of(const std::vector<network::Host>& hosts) {
  std::vector<std::string> names(hosts.size());
  std::ranges::transform(hosts, names.begin(), &network::Host::name);
  return names;
}

/// For nodes that share this machine's files, and start in another folder.
std::string worker_path() {
  std::vector<std::string> folders;
  for (const std::string& folder : split(environment_variable("GPUVET_WORKER_PATH").value_or(""), ':')) {
    if (!folder.empty()) folders.push_back(fs::absolute(folder).string());
  }
  return join(folders, ":");
}

/// As through a tunnel.
bool is_loopback(const std::string& address) {
  return address.starts_with("127.") || address.starts_with("::ffff:127.") || address == "::1" ||
         address == "localhost";
}

}  // namespace

Conductor::Conductor(remote::Links& links, const std::vector<network::Host>& hosts, Seconds timeout,
                     launch::Interrupts& interrupts, Voice voice)
    : hosts_(hosts),
      names_(names_of(hosts)),
      timeout_(timeout),
      interrupts_(interrupts),
      progress_(std::move(voice), names_),
      crew_(links, hosts.size(), timeout, interrupts,
            {.on_progress = [this](std::size_t node, const std::string& what) { progress_.set_activity(node, what); },
             .on_opened =
                 [this](std::size_t node, bool was_copied) {
                   members_[node].was_copied = was_copied;
                   progress_.set_activity(node, "surveying");
                   start_order_["name"] = names_[node];
                   crew_.assign(node, start_order_);
                 },
             .on_news = [this](std::size_t node, const Json& news) { on_news(node, news); },
             .on_gone = [this](std::size_t node, const results::Absence& absence) { on_gone(node, absence); },
             .on_tick =
                 [this] {
                   teams_.on_tick();
                   progress_.draw();
                 }}),
      teams_(crew_, names_),
      members_(hosts.size()),
      rounds_done_(hosts.size()) {}

void Conductor::survey(Seconds limit, std::uint64_t seed) {
  start_order_ = {{"do", order::start},          {"seed", seed},
                  {"timeout", timeout_.count()}, {"patience", crew_.patience().count()},
                  {"limit", limit.count()},      {"worker_path", worker_path()}};
  for (std::size_t node = 0; node < names_.size(); ++node) progress_.set_activity(node, "connecting");
  await("Connecting to " + counted(names_.size(), "node"));
}

void Conductor::gather_info() {
  for (std::size_t node = 0; node < names_.size(); ++node) crew_.assign(node, {{"do", order::info}});
  await("Describing the nodes");
}

void Conductor::check() {
  Json given{{"do", order::check}, {"options", ledger_->record().options}};
  for (const char* of_all_nodes : {"reach", "switches"}) given["options"].erase(of_all_nodes);
  for (std::size_t node = 0; node < names_.size(); ++node) crew_.assign(node, given);
  await("Checking " + counted(crew_.at_work(), "node"));
}

void Conductor::dismiss() {
  crew_.dismiss();
  progress_.clear();
}

void Conductor::await(const std::string& phase) {
  if (crew_.at_work() == 0) return;
  progress_.begin_phase(phase);
  log(phase);
  crew_.await();
  progress_.clear();
}

void Conductor::log(const std::string& message) {
  progress_.logged(ledger_ != nullptr ? ledger_->log(message) : message);
}

void Conductor::on_news(std::size_t node, const Json& news) {
  const Json& what = news.at("say");
  const auto text = [&](const char* field) -> const std::string& {
    return news.at(field).get_ref<const std::string&>();
  };
  if (what == news::survey) {
    on_survey(node, news);
  } else if (what == news::warning) {
    const std::string message = fmt::format("{}: {}", names_[node], text("message"));
    log(message);
    progress_.mishap(message);
  } else if (ledger_ == nullptr) {
    throw InputError("no work was asked for yet");
  } else if (what == news::event) {
    on_event(node, news);
  } else if (what == news::output) {
    ledger_->append(node, ledger_->job(node, text("job")), "output.log", as_bytes(text("bytes")));
  } else if (what == news::sample) {
    ledger_->append(node, ledger_->job(node, text("job")), results::monitor_file_name, text("row"));
  } else if (what == news::health) {
    ledger_->write(node, "health.json", news.at("readings"), -1);
  } else if (what == news::info) {
    ledger_->write(node, "sys_info.json", news.at("document"), 2);
  } else if (what == news::round) {
    const Round& round = ledger_->node(node).rounds.emplace_back(round_from_json(news.at("round")));
    ++rounds_done_[node];
    ledger_->save_node(node);
    ledger_->expect(node, round);
    for (const Stage& stage : round) progress_.add_planned(stage.jobs.size());
  } else {
    teams_.on_news(node, news);
  }
}

void Conductor::on_survey(std::size_t node, const Json& news) {
  Survey survey{.inventory = machine::inventory_from_json(news.at("inventory")),
                .address = news.at("address").get<std::string>(),
                .machine = news.at("machine").get<std::string>(),
                .guids = news.at("guids").get<std::vector<std::string>>(),
                .obstacles = news.at("obstacles").get<std::map<std::string, std::string>>(),
                .missing_needs = field_or<std::set<std::string>>(news, "missing_needs"),
                .check_options = news.at("check_options")};
  // The address at which SSH came in is right even behind NAT, and where only the user's SSH config knows the name.
  for (const std::string& other : {hosts_[node].address, survey.inventory.node}) {
    if (survey.address.empty() || is_loopback(survey.address)) survey.address = other;
  }
  survey.inventory.node = names_[node];
  members_[node].survey = std::move(survey);
  progress_.set_activity(node, "");
}

void Conductor::on_event(std::size_t node, const Json& news) {
  const PlannedJob& job = ledger_->job(node, news.at("job").get_ref<const std::string&>());
  const auto& line = news.at("line").get_ref<const std::string&>();
  const Event event = parse_event(line);
  ledger_->append(node, job, "events.jsonl", line);
  teams_.on_event(node, job, event);
  if (std::holds_alternative<Launched>(event)) progress_.set_activity(node, job.key);
  const auto* closed = std::get_if<Closed>(&event);
  if (closed == nullptr) return;
  progress_.add_done();
  if (job.rank + 1 == job.proc_num) progress_.set_activity(node, "");
  log(fmt::format("{}: {} rank {}: {}", names_[node], job.key, job.rank,
                  closed->ending == Ending::exited ? "done" : closed->message));
}

void Conductor::on_gone(std::size_t node, const results::Absence& absence) {
  progress_.set_activity(node, "");
  const bool is_by_signal = absence.kind == results::Absence::Kind::interrupted && interrupts_.signal();
  // Its jobs say so themselves.
  if (is_by_signal && members_[node].survey) return;
  members_[node].absence = absence;
  teams_.on_gone(node, absence);
  const std::string message = fmt::format("{}: {}", names_[node], absence.cause);
  log(message);
  if (!is_by_signal) progress_.mishap(message);
  if (ledger_ == nullptr) return;
  ledger_->node(node).absence = absence;
  ledger_->save_node(node);
}

}  // namespace gpuvet::fleet
