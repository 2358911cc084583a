// `gpuvet agent`: what a fleet's run starts on each node. It supervises the workers there, and keeps no results.

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/json_integer.hpp"
#include "base/temporary_folder.hpp"
#include "base/text.hpp"
#include "cli/check_steps.hpp"
#include "cli/commands.hpp"
#include "cli/omissions.hpp"
#include "cli/relay.hpp"
#include "cli/suite_monitor.hpp"
#include "fleet/wire.hpp"
#include "info/collect.hpp"
#include "launch/rank_variables.hpp"
#include "launch/survey.hpp"
#include "machine/health_history.hpp"
#include "network/topology.hpp"

namespace gpuvet::cli {
namespace {

namespace news = fleet::news;
namespace order = fleet::order;

/// SB_WORKSPACE, since the run folder is on another machine.
class Workspace {
 public:
  const fs::path& path() const { return folder_.path(); }

  /// A line for each host has its name, a tab and its address.
  void list(const std::string& addresses) const {
    std::string names;
    for (const std::string& line : split(addresses, '\n')) {
      if (!line.empty()) names += line.substr(0, line.find('\t')) + '\n';
    }
    write_by_rename(path() / "hostfile", names);
    write_by_rename(path() / "addresses", addresses);
  }

 private:
  /// srun brings the TMPDIR of the machine that it was started on.
  static fs::path parent() {
    const std::string given = environment_variable("TMPDIR").value_or("");
    return ::access(given.c_str(), W_OK) == 0 ? given : "/tmp";
  }

  TemporaryFolder folder_{parent(), "workspace"};
};

/// Empty unless this is an SSH session.
std::string address_of_login() {
  const std::vector<std::string> ends = split(environment_variable("SSH_CONNECTION").value_or(""), ' ');
  return ends.size() == 4 && ends[2] != "UNKNOWN" ? ends[2] : "";
}

/// Containers that share a kernel differ in their names.
std::string machine_identity() {
  const std::string boot = machine::read_boot_id();
  return boot.empty() ? "" : boot + ' ' + host_name();
}

class Agent {
 public:
  Agent(launch::Interrupts& interrupts, fleet::AgentLink& link) : interrupts_(interrupts), link_(link) {}

  void serve() {
    while (!interrupts_.signal()) {
      link_.vouch_for(Seconds{1});
      const std::optional<Json> given = link_.next_order();
      if (!given) {
        interrupts_.wait({{link_.descriptor(), POLLIN, 0}}, after(Seconds{1}));
      } else if (carry_out(*given) && !interrupts_.signal()) {
        link_.say({{"say", news::done}});
      }
    }
  }

 private:
  /// False if it has no answer. A word to a team whose stage is over here is dropped.
  bool carry_out(const Json& given) {
    const Json& what = given.at("do");
    if (what == order::start) {
      start(given);
    } else if (what == order::info) {
      describe();
    } else if (what == order::check) {
      check(given.at("options"));
    } else if (what == order::meet) {
      const auto meeting =
          launch::new_meeting(given.at("address").get<std::string>(), integers_named<int>("ranks", given.at("ranks")));
      link_.say({{"say", news::meeting}, {"meeting", fleet::to_json(meeting)}});
    } else if (what == order::run) {
      run(given);
    } else {
      if (what == order::hosts) workspace_.list(given.at("addresses").get<std::string>());
      return false;
    }
    return true;
  }

  void warn(const std::string& message) { link_.say({{"say", news::warning}, {"message", message}}); }

  void start(const Json& given) {
    const Clock::time_point begun = Clock::now();
    const Seconds limit(given.at("limit").get<double>());
    link_.set_timeouts(Seconds(given.at("timeout").get<double>()), Seconds(given.at("patience").get<double>()));
    link_.vouch_for(limit);
    name_ = given.at("name").get<std::string>();
    seed_ = integer_at<std::uint64_t>(given, "seed");
    workers_ = launch::discover_workers(given.at("worker_path").get<std::string>());
    for (const std::string& warning : workers_.warnings) warn(warning);

    node_.inventory = launch::survey(limit, interrupts_);
    if (interrupts_.signal()) return;
    node_.inventory.libraries.merge(launch::library_versions(workers_));
    const MissingSoftware missing = missing_here(workers_);
    add_workers(own_setup_, workers_);
    link_.say({{"say", news::survey},
               {"inventory", to_json(node_.inventory)},
               {"address", address_of_login()},
               {"machine", machine_identity()},
               {"guids", network::own_guids()},
               {"obstacles", missing.workers},
               {"missing_needs", missing.needs},
               {"check_options", {{"unavailable", own_setup_.unavailable}, {"libraries", own_setup_.libraries}}}});
    survey_time_ = since(begun);
  }

  void describe() {
    link_.vouch_for(info::usual_limit);
    const info::Collected collected = info::collect(info::usual_limit, interrupts_);
    link_.say({{"say", news::info}, {"document", collected.document}});
    for (const std::string& mishap : collected.mishaps) warn(mishap);
  }

  void check(const Json& options) {
    judge::CheckSetup setup = judge::check_setup_from_json(options);
    setup.unavailable = own_setup_.unavailable;
    setup.libraries = own_setup_.libraries;
    const auto read_health = [&](Seconds limit) {
      link_.vouch_for(limit);
      if (add_health_reading(node_, options, limit, interrupts_)) {
        link_.say({{"say", news::health}, {"readings", machine::to_json(node_.health)}});
      }
    };
    const auto run_tests = [&](const Planner& planner, Clock::time_point deadline) {
      run_rounds(planner, node_, deadline, interrupts_, [&](const Round& round) {
        link_.say({{"say", news::round}, {"round", to_json(round)}});
        supervise(round, deadline, {}, Json());
      });
    };
    // The wait for the other nodes is not taken from the budget.
    measure_for_check(setup, workers_, after(-survey_time_), read_health, run_tests);
  }

  void run(const Json& given) {
    const auto meeting = given.contains("meeting") ? fleet::meeting_from_json(given.at("meeting")) : launch::Meeting{};
    supervise(round_from_json(given.at("round")), std::nullopt, meeting, given.at("monitor"));
  }

  void supervise(const Round& round, std::optional<Clock::time_point> deadline, const launch::Meeting& meeting,
                 const Json& monitor) {
    launch::Teamwork teamwork{.meeting = meeting, .ask_for_daemon = [&](int node_rank, const std::string& line) {
                                link_.say({{"say", news::daemon}, {"node_rank", node_rank}, {"line", line}});
                              }};
    const launch::NodeContext node{workers_, node_.inventory, seed_, workspace_.path(), name_, &teamwork};
    Relay relay(link_, node_, teamwork);
    const SampleSink sink{
        .append = [&](const std::string& folder,
                      const std::string& row) { link_.say({{"say", news::sample}, {"job", folder}, {"row", row}}); },
        .warn = [&](const std::string& message) { warn(message); }};
    supervise_monitored(round, node, deadline, interrupts_, relay, monitor, sink);
  }

  launch::Interrupts& interrupts_;
  fleet::AgentLink& link_;
  Workspace workspace_;
  std::string name_;
  std::uint64_t seed_ = 0;
  launch::Workers workers_;
  judge::CheckSetup own_setup_;
  results::NodeResults node_;
  Seconds survey_time_{0};
};

}  // namespace

int serve_as_agent() {
  launch::Interrupts interrupts;
  fleet::AgentLink link;
  try {
    Agent(interrupts, link).serve();
    link.say({{"say", news::failure},
              {"message", fmt::format("gpuvet was stopped there by signal {}", interrupts.signal().value_or(0))}});
    return static_cast<int>(ExitCode::ok);
  } catch (const std::exception& error) {
    const auto* const of_system = dynamic_cast<const std::system_error*>(&error);
    const int number = of_system != nullptr ? of_system->code().value() : 0;
    link.say(
        {{"say", news::failure}, {"message", error.what()}, {"is_disk_full", number == ENOSPC || number == EDQUOT}});
    return static_cast<int>(ExitCode::incomplete);
  }
}

}  // namespace gpuvet::cli
