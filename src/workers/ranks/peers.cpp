#include "workers/ranks/peers.hpp"

#include <fmt/format.h>

#include <map>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "protocol/return_code.hpp"
#include "workers/ranks/sockets.hpp"
#include "workers/ranks/switchboard.hpp"
#include "workers/sdk/parameters.hpp"

namespace gpuvet::ranks {
namespace {

/// A library's error is often the echo of another rank's death, of which word comes within this time.
constexpr Seconds time_for_word{0.25};

std::string purpose_of(const sdk::Job& job) {
  // Sorted, and without those that place one rank on its node.
  std::map<std::string, Json> parameters = job.request().parameters;
  for (const char* own : {"device", "devices", "numa"}) parameters.erase(own);
  return fmt::format("{} {} {}", job.request().benchmark, place_in_pattern(), dump_json(parameters));
}

}  // namespace

ParameterSpec stall_timeout_parameter() {
  return sdk::parameter::at_most(
      1e6, sdk::parameter::number("stall_timeout", 60, 0.1,
                                  "Seconds without progress after which the ranks end, and name the one that hangs."));
}

std::string place_in_pattern() {
  const auto index = [](const char* name) { return parse_integer(environment_variable(name).value_or("")); };
  const auto step = index("SB_MODE_SERIAL_INDEX");
  const auto group = index("SB_MODE_PARALLEL_INDEX");
  return step >= 0 && group >= 0 ? fmt::format("{}_{}", *step, *group) : "";
}

Peers::Peers(sdk::Job& job, Membership membership) : job_(job), membership_(std::move(membership)) {
  membership_.purpose = purpose_of(job);
  job.start_together();
  if (size() > 1) job.progress("waiting for the other ranks");
  switchboard_ = std::make_unique<Switchboard>(meet(membership_, [&] { job.checkpoint(); }), rank(),
                                               Seconds(job.get<double>("stall_timeout")));
  std::map<std::string, std::size_t> places;
  for (int each = 0; each < size(); ++each) {
    const std::size_t place = places.try_emplace(member(each).node, places.size()).first->second;
    nodes_.resize(places.size());
    if (each == rank()) {
      node_ = place;
      local_rank_ = static_cast<int>(nodes_[place].size());
    }
    nodes_[place].push_back(each);
  }
}

Peers::~Peers() = default;

const std::vector<Member>& Peers::members() const { return switchboard_->members(); }

Json Peers::all_gather(Json value) { return collect(std::move(value), /*for_all=*/true); }

Json Peers::gather(Json value) { return collect(std::move(value), /*for_all=*/false); }

Json Peers::broadcast(Json value) { return all_gather(rank() == 0 ? std::move(value) : Json()).at(0); }

Json Peers::collect(Json value, bool for_all) {
  std::optional<Json> values;
  together("an exchange between the ranks", [&] {
    switchboard_->give(std::move(value), for_all);
    while (!(values = switchboard_->take(glance))) {
      // The values may have come just before the word of a failure.
      if (switchboard_->failure() && (values = switchboard_->take({}))) break;
      checkpoint();
    }
  });
  return std::move(*values);
}

void Peers::together(const std::string& what, const std::function<void()>& step, Seconds allowance) {
  switchboard_->turn_to(what, allowance, 1);
  try {
    checkpoint();
    step();
  } catch (const sdk::JobError& error) {
    if (switchboard_->failure(time_for_word)) checkpoint();
    switchboard_->fail({.return_code = error.return_code(), .message = error.what(), .situation = error.situation()});
    throw;
  } catch (const sdk::Cancelled&) {
    switchboard_->fail({.return_code = return_code::interrupted, .message = "cancelled before it had finished"});
    throw;
  }
  switchboard_->turn_to("its own work after " + what, {}, 1);
}

void Peers::alone(const std::string& what, Seconds allowance) { switchboard_->turn_to(what, allowance, 0); }

void Peers::progress() { switchboard_->beat(); }

void Peers::checkpoint() {
  job_.checkpoint();
  if (const auto failure = switchboard_->failure()) {
    throw sdk::JobError(failure->return_code, failure->message, failure->situation);
  }
}

}  // namespace gpuvet::ranks
