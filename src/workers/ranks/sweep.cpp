#include "workers/ranks/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/names.hpp"
#include "protocol/return_code.hpp"

namespace gpuvet::ranks {
namespace {

/// Enough for an interval. Large transfers have more, since the end of a batch is also a sign of progress.
constexpr std::int64_t least_batches = 4;
constexpr std::int64_t most_batches = 200;
constexpr double batch_bytes = 256.0 * mib;

std::vector<std::int64_t> batches_of(std::int64_t steps, std::uint64_t step_bytes) {
  const double by_size = static_cast<double>(steps) * static_cast<double>(step_bytes) / batch_bytes;
  const auto count =
      std::min(steps, static_cast<std::int64_t>(std::clamp<double>(by_size, least_batches, most_batches)));
  std::vector<std::int64_t> batches(static_cast<std::size_t>(count), steps / count);
  std::fill_n(batches.begin(), steps % count, (steps / count) + 1);
  return batches;
}

double sum_of(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

std::string size_text(std::uint64_t bytes) {
  return bytes >= mib ? fmt::format("{} MiB", bytes / mib) : counted(bytes, "byte");
}

/// Those sizes that every rank has room for.
std::vector<Transfer> transfers_that_fit(sdk::Job& job, Peers& peers, Sweep sweep, Carrier& carrier) {
  std::vector<Transfer> transfers = transfers_of(sweep, carrier.ranks());
  if (transfers.empty()) {
    throw InputError(fmt::format("no size up to {} holds the elements of {}; raise maxbytes",
                                 size_text(sweep.max_bytes),
                                 counted(static_cast<std::size_t>(carrier.ranks()), "rank")));
  }
  const auto rooms = peers.all_gather(carrier.room()).get<std::vector<std::uint64_t>>();
  const auto least = std::ranges::min_element(rooms);
  const std::uint64_t room = *least / (sweep.in_place ? 1 : 2);
  if (bytes_of(transfers.back()) <= room) return transfers;

  const std::string who = name_ranks({static_cast<int>(least - rooms.begin())}, peers.members());
  sweep.max_bytes = room;
  while (sweep.min_bytes > std::max<std::uint64_t>(room, 1)) sweep.min_bytes /= 2;
  transfers = transfers_of(sweep, carrier.ranks());
  if (transfers.empty()) {
    throw sdk::JobError(return_code::exception, fmt::format("{} has no memory to spare; end what else uses it", who));
  }
  if (peers.rank() == 0) {
    job.note(fmt::format("the sizes end at {}, as {} has only {} to spare", size_text(bytes_of(transfers.back())), who,
                         size_text(*least)));
  }
  return transfers;
}

class Step {
 public:
  Step(sdk::Job& job, Peers& peers, const Sweep& sweep, Carrier& carrier, const Transfer& transfer)
      : job_(job), peers_(peers), sweep_(sweep), carrier_(carrier), transfer_(transfer) {}

  /// False if any rank received a wrong value.
  bool run() {
    job_.progress(label_);
    // The first call at a size may open connections, so there is one even without a warm-up.
    const Repeats warm_up{batches_of(sweep_.warmup_iterations + 1, bytes_)};
    const Seconds call(time(warm_up).back() / static_cast<double>(warm_up.batches.back()));

    const bool has_graph = sweep_.graph_launches > 0;
    const std::int64_t step_calls = has_graph ? sweep_.iterations : 1;
    const Repeats timed{batches_of(has_graph ? sweep_.graph_launches : sweep_.iterations,
                                   bytes_ * static_cast<std::uint64_t>(step_calls)),
                        has_graph ? std::optional(step_calls) : std::nullopt};
    fill();
    // Within a graph there is no sign of progress.
    const auto seconds = time(timed, has_graph ? 2 * call * step_calls * timed.batches.front() : Seconds(0));
    if (transfer_.in_place) {
      // Each call has worked on the result of the one before.
      fill();
      time({{1}, has_graph ? std::optional<std::int64_t>(1) : std::nullopt});
    }
    if (!all_are_right()) return false;
    const auto of_all = peers_.gather(seconds).get<std::vector<std::vector<double>>>();
    if (peers_.rank() == 0) report(*std::ranges::max_element(of_all, {}, sum_of), timed);
    return true;
  }

 private:
  std::vector<double> time(const Repeats& repeats, Seconds allowance = {}) {
    std::vector<double> seconds;
    peers_.together(label_, [&] { seconds = carrier_.time(transfer_, repeats); }, allowance);
    return seconds;
  }

  void fill() {
    peers_.alone("writing the data for " + label_);
    carrier_.fill(transfer_);
  }

  std::optional<Place> place_to_plant() const {
    if (!sweep_.plants) return std::nullopt;
    const int rank = received_span(transfer_, transfer_.ranks - 1).count > 0 ? transfer_.ranks - 1 : 0;
    return Place{rank, transfer_.seed % received_span(transfer_, rank).count};
  }

  bool all_are_right() {
    peers_.alone("checking the result of " + label_);
    const auto plant = place_to_plant();
    const std::vector<Wrong> wrongs = carrier_.check(transfer_, plant);
    for (const auto& [first, count, device] : wrongs) {
      if (!device.empty()) job_.watch(device);
      const bool is_planted = plant && count == 1 && first.rank == plant->rank && first.index == plant->index;
      job_.mismatch(fmt::format("{} left {} on rank {} of {}, the first at element {}; the fault may lie here, in "
                                "another rank or in a link between them",
                                label_, counted(count, "wrong value"), first.rank, transfer_.ranks, first.index),
                    count, {{"rank", first.rank}, {"index", first.index}, {"bytes", bytes_}, {"planted", is_planted}});
      job_.unwatch();
    }
    std::vector<int> failed;
    for (int rank = 0; const Json& count : peers_.all_gather(wrongs.size())) {
      if (count != 0) failed.push_back(rank);
      ++rank;
    }
    if (!failed.empty() && wrongs.empty()) {
      job_.problem(
          return_code::invalid_result,
          fmt::format("waited for {} in {}, which got wrong values", name_ranks(failed, peers_.members()), label_),
          waiting_for(failed, peers_.members()));
    }
    return failed.empty();
  }

  void report(const std::vector<double>& seconds, const Repeats& repeats) const {
    // A call that has nothing to do can be over before the clock has moved.
    constexpr double shortest_us = 1e-3;
    std::vector<double> samples;
    double calls = 0;
    for (std::size_t batch = 0; batch < seconds.size(); ++batch) {
      const auto own = static_cast<double>(repeats.batches.at(batch) * repeats.calls_in_graph.value_or(1));
      samples.push_back(std::max(seconds[batch] * mega / own, shortest_us));
      calls += own;
    }
    sdk::Measurement time = sdk::summarize(samples, sdk::Statistic::mean);
    // The batches may differ in length.
    time.value = std::max(sum_of(seconds) * mega / calls, shortest_us);
    const auto rate_at = [&](double us) { return static_cast<double>(bytes_) / giga / (us / mega); };
    sdk::Measurement rate{.value = rate_at(time.value)};
    if (time.interval) {
      const double half = time.interval->half_width();
      time.interval = {std::max(time.value - half, std::min(time.value / 2, std::ranges::min(samples))),
                       time.value + half};
      rate.interval = {rate_at(time.interval->high), rate_at(time.interval->low)};
    }
    const std::string place = place_in_pattern();
    const std::string stem = fmt::format("{}_{}{}{}", operation_, place, place.empty() ? "" : ":", bytes_);
    job_.report(stem + "_busbw", sdk::scaled(rate, bus_factor(transfer_.operation, transfer_.ranks)));
    job_.report(stem + "_algbw", rate);
    job_.report(stem + "_time", time);
  }

  sdk::Job& job_;
  Peers& peers_;
  const Sweep& sweep_;
  Carrier& carrier_;
  const Transfer& transfer_;
  std::uint64_t bytes_ = bytes_of(transfer_);
  std::string_view operation_ = name_of(transfer_.operation, operation_names);
  std::string label_ = fmt::format("{} of {}", operation_, size_text(bytes_));
};

}  // namespace

void run_sweep(sdk::Job& job, Peers& peers, Sweep sweep, Carrier& carrier) {
  job.unwatch();
  const bool can_be_in_place = sweep.operation < Operation::alltoall;
  if (peers.rank() == 0) {
    if (sweep.in_place && !can_be_in_place) job.note(job.text("operation") + " cannot be in place, so it is not");
    if (carrier.ranks() == 1) job.note("one rank alone crosses no link, so these are the figures of a local copy");
    if (sweep.plants) job.note("a fault is planted on purpose");
  }
  sweep.in_place = sweep.in_place && can_be_in_place;

  const auto seed = peers.broadcast(job.seed()).get<std::uint64_t>();
  std::vector<Transfer> transfers = transfers_that_fit(job, peers, sweep, carrier);
  peers.alone("allocating its buffers");
  carrier.allocate(bytes_of(transfers.back()), sweep.in_place);
  for (Transfer& transfer : transfers) {
    // What an earlier size has left on the way must not pass for this one's.
    transfer.seed = noise(seed, 0, transfer.count);
    if (!Step(job, peers, sweep, carrier, transfer).run()) return;
  }
}

}  // namespace gpuvet::ranks
