#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fleet/crew.hpp"
#include "fleet/ledger.hpp"
#include "fleet/progress.hpp"
#include "fleet/teams.hpp"
#include "machine/inventory.hpp"
#include "network/host.hpp"

namespace gpuvet::fleet {

/// What a node said of itself.
struct Survey {
  machine::Inventory inventory;
  /// As the other nodes reach it.
  std::string address;
  /// The same for two names of one machine; empty if it is not known.
  std::string machine;
  std::vector<std::string> guids;
  /// Why a worker cannot run there, by its name.
  std::map<std::string, std::string> obstacles;
  /// As launch::missing_needs gives them.
  std::set<std::string> missing_needs;
  /// Its own part of a check's options.
  Json check_options;
};

struct Member {
  /// Whether the tree had to be sent.
  bool was_copied = false;
  std::optional<Survey> survey = {};
  std::optional<results::Absence> absence = {};
  bool has_hostfile = false;
};

/// Leads the agents through a run. Each call returns when every node has done its part or is gone, or after a signal.
class Conductor {
 public:
  Conductor(remote::Links& links, const std::vector<network::Host>& hosts, Seconds timeout,
            launch::Interrupts& interrupts, Voice voice);

  const std::vector<std::string>& names() const { return names_; }
  const std::vector<Member>& members() const { return members_; }
  bool is_present(std::size_t node) const { return crew_.is_present(node); }
  Progress& progress() { return progress_; }

  /// Reaches the nodes. It writes nothing.
  void survey(Seconds limit, std::uint64_t seed);
  /// What follows is recorded there.
  void record_in(Ledger& ledger) { ledger_ = &ledger; }
  /// Each node's sys_info.json.
  void gather_info();
  /// Has each node plan and run its own check, by the run's options.
  void check();
  /// The rounds that the ledger has gained since the last call, less the jobs that it keeps.
  void run();
  /// For long work between those calls, so that the agents stay.
  void keep_alive() { crew_.keep_alive(); }
  /// The node is absent from here on.
  void turn_away(std::size_t node, std::string cause) {
    crew_.give_up(node, {results::Absence::Kind::lost, std::move(cause)});
  }
  void dismiss();

 private:
  void on_news(std::size_t node, const Json& news);
  void on_survey(std::size_t node, const Json& news);
  void on_event(std::size_t node, const Json& news);
  void on_gone(std::size_t node, const results::Absence& absence);
  void log(const std::string& message);
  void await(const std::string& phase);

  /// Null if the node has none left, or is gone.
  const Round* next_round(std::size_t node);
  /// Takes the next round off the node's list. None if nothing of it is missing.
  std::optional<Json> order_for(std::size_t node);
  void send_hostfile(std::size_t node);
  bool run_own_rounds();
  /// False if there is none, or one of its nodes has work of its own to do first.
  bool run_step();
  void start_group(const network::Group& group, std::size_t step);

  const std::vector<network::Host>& hosts_;
  std::vector<std::string> names_;
  Seconds timeout_;
  launch::Interrupts& interrupts_;
  Progress progress_;
  Crew crew_;
  Teams teams_;
  std::vector<Member> members_;
  /// For each node, how many of its rounds have been dealt with.
  std::vector<std::size_t> rounds_done_;
  Json start_order_;
  Json hosts_order_;
  Ledger* ledger_ = nullptr;
};

}  // namespace gpuvet::fleet
