#include "workers/serving/http_trial.hpp"

#include <sys/resource.h>

#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "machine/host_limits.hpp"
#include "workers/serving/http_client.hpp"
#include "workers/serving/http_server.hpp"
#include "workers/serving/waiting.hpp"

namespace gpuvet::serving {
namespace {

/// Enough for all that the server takes in and a burst that it is refusing, as far as the descriptors go.
std::size_t connections_for(const Trial& trial, std::size_t tenants) {
  constexpr std::size_t burst = 256;
  // Each holds one of the server's threads.
  constexpr std::size_t most = 4096;
  constexpr rlim_t for_other_uses = 256;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) throw_errno("cannot read the limit on open files");
  const rlimit raised{.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
  if (::setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  // Both ends of a connection are in this process.
  const std::size_t share = (limit.rlim_cur - std::min(limit.rlim_cur / 2, for_other_uses)) / (2 * tenants);
  return std::min({trial.queue_size + full_batch(trial) + burst, share, most});
}

Reply failure(Status status, std::string_view cause) { return {status, dump_json({{"error", cause}})}; }

/// Between the server's threads, which each bring a request and wait, and the caller's, which runs the batches.
class Batcher {
 public:
  Batcher(const Trial& trial, const HttpService& service, std::size_t decoders)
      : trial_(trial), service_(service), free_decoders_(decoders) {}

  Reply answer(const std::string& body) {
    const Seconds received = now();
    std::unique_lock lock(mutex_);
    // Those that wait to be decoded are in the queue too, or a host that is too slow for them would pile them up.
    if (preparing_ + waiting_.size() >= trial_.queue_size) return failure(Status::refused, "the queue is full");
    ++preparing_;
    decoder_freed_.wait(lock, [&] { return is_closed_ || free_decoders_ > 0; });
    if (is_closed_) return failure(Status::refused, "the trial is over");
    --free_decoders_;
    lock.unlock();

    Input input;
    std::optional<Reply> fault;
    try {
      input = service_.prepare(body);
    } catch (const std::exception& error) {
      fault = failure(Status::bad_request, error.what());
    }

    lock.lock();
    --preparing_;
    ++free_decoders_;
    decoder_freed_.notify_one();
    if (fault) return *fault;
    if (is_closed_) return failure(Status::refused, "the trial is over");
    const Seconds arrived = now();
    std::future<Prediction> promised = waiting_.emplace_back(arrived, std::move(input)).promise.get_future();
    // No other arrival changes when the batch is due.
    const bool is_news = waiting_.size() == 1 || waiting_.size() == full_batch(trial_);
    lock.unlock();
    if (is_news) arrived_.notify_one();

    try {
      const Prediction prediction = promised.get();
      Split split = prediction.batch.split_of(arrived);
      split.preparation = in_ms(arrived - received);
      return {Status::ok, dump_json({{"class", prediction.label}, {"ms", split}})};
    } catch (const std::future_error&) {
      return failure(Status::refused, "the trial is over");
    }
  }

  /// Until it is closed.
  BatchLedger run(const Checkpoint& checkpoint) {
    const SharpTimers timers;
    BatchLedger ledger(trial_);
    Seconds backend_free{0};
    while (true) {
      checkpoint();
      std::unique_lock lock(mutex_);
      if (is_closed_) return ledger;
      const Seconds due = waiting_.empty() ? Seconds::max() : due_time(trial_, waiting_);
      if (const Seconds time = now(); due > time) {
        arrived_.wait_for(lock, std::min(due - time, glance));
        continue;
      }
      Batch batch{.size = std::min(waiting_.size(), full_batch(trial_)), .backend_free = backend_free, .due = due};
      std::vector<Input> inputs;
      std::vector<std::promise<Prediction>> promises;
      for (; inputs.size() < batch.size; waiting_.pop_front()) {
        inputs.push_back(std::move(waiting_.front().input));
        promises.push_back(std::move(waiting_.front().promise));
      }
      lock.unlock();

      batch.start = now();
      const std::vector<std::int64_t> labels = service_.predict(inputs);
      backend_free = batch.end = now();
      ledger.add(batch);
      for (std::size_t i = 0; i < batch.size; ++i) promises[i].set_value({.label = labels.at(i), .batch = batch});
    }
  }

  /// Sends away all that wait, and all that come later.
  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    waiting_.clear();
    arrived_.notify_all();
    decoder_freed_.notify_all();
  }

 private:
  struct Prediction {
    std::int64_t label;
    Batch batch;
  };
  struct Request {
    Request(Seconds time, Input prepared) : arrived(time), input(std::move(prepared)) {}

    Seconds arrived;
    Input input;
    std::promise<Prediction> promise;
  };

  Seconds now() const { return since(start_); }

  const Trial& trial_;
  const HttpService& service_;
  Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::condition_variable decoder_freed_;
  std::deque<Request> waiting_;
  std::size_t preparing_ = 0;
  std::size_t free_decoders_;
  bool is_closed_ = false;
};

}  // namespace

Outcome run_http_trial(const Trial& trial, const HttpService& service, const Checkpoint& checkpoint) {
  validate(trial);
  const std::size_t tenants = std::max<std::size_t>(service.tenants, 1);
  const std::size_t connections = connections_for(trial, tenants);
  Arrivals arrivals(trial);
  RequestLedger requests(trial, arrivals);
  const auto cpus = static_cast<std::size_t>(machine::usable_cpus());
  Batcher batcher(trial, service, std::max<std::size_t>(cpus / tenants, 1));
  const HttpServer server(service.body.size(), [&](const std::string& body) { return batcher.answer(body); });

  std::exception_ptr client_failure;
  // However this function is left, the client is stopped and closes the batcher, which frees the server's threads.
  std::jthread client([&](const std::stop_token& stop) {
    try {
      send_requests(
          {.port = server.port(), .body = service.body, .start = Clock::now(), .max_connections = connections},
          arrivals, requests, stop);
    } catch (...) {
      client_failure = std::current_exception();
    }
    batcher.close();
  });
  const BatchLedger batches = batcher.run(checkpoint);
  client.join();
  if (client_failure) std::rethrow_exception(client_failure);
  return requests.outcome(batches);
}

}  // namespace gpuvet::serving
