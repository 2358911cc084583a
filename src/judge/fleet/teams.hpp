#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "judge/links/blame.hpp"

namespace gpuvet::judge {

/// What went wrong in the jobs of several nodes. One node's fault stops its partners too, so nothing is held against a
/// node until all of its group have been heard.
class TeamFaults {
 public:
  explicit TeamFaults(const results::RunRecord& fleet) : fleet_(&fleet) {}

  /// `place` is in the run's nodes.
  void add(std::size_t place, const results::NodeRun& node);

  /// A finding has a `node` only if the fault is that node's own. `blamed` is what links::blame made of `scan`.
  std::vector<Finding> findings(const links::Scan& scan, const std::vector<Finding>& blamed) const;

  /// How much an ending says about the node that had it, least first.
  enum class Trouble {
    none,
    stopped,  ///< By us, or never launched.
    timed_out,
    waited,   ///< It gave up on the others.
    problem,  ///< One that a partner or a link can cause.
    fault,    ///< A crash, or something that the node lacks.
    excused,  ///< A lack for which `check` leaves a test out.
  };

  /// The ranks of one node in one group.
  struct Share {
    Trouble trouble = Trouble::none;
    /// Of the rank with the worst trouble.
    Finding error = {};
    /// If that trouble is `waited`: the nodes that it waited for.
    std::vector<std::string> awaited = {};
    std::vector<Finding> wrong_answers = {};
    bool is_finished = true;
    /// One that had to be stopped, and had not complained.
    bool has_silent_rank = false;
    /// One of those did not even answer when it was told to stop.
    bool has_deaf_rank = false;
    /// One says itself that it is stuck, and the others wait for it.
    bool has_stuck_rank = false;
  };
  /// By place in the run's nodes. A node that stayed to the end is here only if it had a fault.
  using Shares = std::map<std::size_t, Share>;
  /// Places in the run's steps, and in that step's groups.
  using TeamId = std::pair<std::size_t, std::size_t>;

 private:
  const results::RunRecord* fleet_;
  std::map<TeamId, Shares> teams_;
  std::set<std::size_t> interrupted_;
};

}  // namespace gpuvet::judge
