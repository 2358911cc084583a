#include "workers/serving/http_trial.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <filesystem>
#include <future>
#include <thread>

#include "unit/machine/staging.hpp"
#include "workers/serving/ledger.hpp"

// These run on the real clock, and assert only what holds however slow the machine is.
namespace gpuvet::serving {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Seconds ms{1e-3};

HttpService service_taking(Seconds delay) {
  return {.body = "a picture",
          .prepare = [](std::string_view) { return Input{1}; },
          .predict =
              [delay](std::span<const Input> batch) {
                std::this_thread::sleep_for(delay);
                return std::vector<std::int64_t>(batch.size());
              }};
}

Outcome run(const Trial& trial, const HttpService& service) {
  return run_http_trial(trial, service, [] {});
}

std::ptrdiff_t open_descriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

TEST(HttpTrial, CarriesTheWholeBodyToPrepareAndItsInputToTheCallersThread) {
  const auto descriptors = open_descriptors();
  HttpService service;
  // Larger than a socket's buffer, and with every byte value.
  for (int i = 0; i < 5'000'000; ++i) service.body += static_cast<char>(i % 257);
  service.prepare = [&](std::string_view body) {
    std::this_thread::sleep_for(2 * ms);
    return Input{body == service.body ? 1.F : 0.F};
  };
  std::vector<Input> seen;
  service.predict = [&, caller = std::this_thread::get_id()](std::span<const Input> batch) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    seen.insert(seen.end(), batch.begin(), batch.end());
    std::this_thread::sleep_for(3 * ms);
    return std::vector<std::int64_t>(batch.size());
  };
  const Outcome outcome = run({.rate = 100, .duration = 40 * ms}, service);
  const Summary found = summarize({&outcome, 1}, std::nullopt);

  EXPECT_EQ(seen, std::vector(4, Input{1}));
  EXPECT_EQ(found.latency.count(), 4);
  EXPECT_GE(found.mean_split.preparation, 2);
  EXPECT_GE(found.mean_split.inference, 3);
  EXPECT_GT(found.mean_split.transport, 0);
  EXPECT_NEAR(found.mean_split.total(), found.latency.mean(), 1e-6);
  EXPECT_EQ(open_descriptors(), descriptors);
}

TEST(HttpTrial, HundredsOfRequestsCanWaitAtOnceForEachOfSeveralTenants) {
  constexpr std::size_t batch = 150;
  HttpService service = service_taking(ms);
  service.tenants = 4;
  std::vector<std::future<Outcome>> tenants;
  for (std::uint32_t tenant = 0; tenant < service.tenants; ++tenant) {
    const Trial trial{
        .rate = 500, .duration = 300 * ms, .tenant = tenant, .max_batch_size = batch, .max_wait = Seconds(20)};
    tenants.push_back(std::async(std::launch::async, run, trial, service));
  }
  for (auto& tenant : tenants) {
    const Outcome found = tenant.get();
    EXPECT_EQ(found.latency.count(), batch);
    EXPECT_LE(found.batches, 2);
  }
}

TEST(HttpTrial, ASlowBackendDoesNotSlowTheSenderAndTheFullQueueRefuses) {
  const Outcome found = run({.rate = 2000, .duration = 50 * ms, .queue_size = 3}, service_taking(100 * ms));
  EXPECT_EQ(found.latency.count() + found.refused, 100);
  EXPECT_GT(found.refused, 50);
  EXPECT_GT(found.latency.quantile(1), 150);
  EXPECT_TRUE(found.overloaded);
}

TEST(HttpTrial, RequestsThatWaitToBeDecodedCountAgainstTheQueue) {
  HttpService service = service_taking({});
  service.prepare = [](std::string_view) {
    std::this_thread::sleep_for(100 * ms);
    return Input{};
  };
  EXPECT_GT(run({.rate = 2000, .duration = 50 * ms, .queue_size = 2}, service).refused, 50);
}

using HttpTrialInCgroup = machine::StagedMachine;

TEST_F(HttpTrialInCgroup, DecodesNoMoreAtOnceThanItsQuotaHasCpus) {
  write("proc/self/cgroup", "0::/job");
  write("sys/fs/cgroup/job/cpu.max", "100000 100000");
  HttpService service = service_taking({});
  std::atomic<int> decoding = 0;
  service.prepare = [&](std::string_view) {
    EXPECT_EQ(++decoding, 1);
    std::this_thread::sleep_for(10 * ms);
    --decoding;
    return Input{};
  };
  EXPECT_EQ(run({.rate = 1000, .duration = 4 * ms}, service).latency.count(), 4);
}

TEST(HttpTrial, SaysSoIfItCannotSendAtTheRate) {
  const Outcome found = run({.rate = 1e7, .duration = 2 * ms, .queue_size = 1}, service_taking({}));
  EXPECT_EQ(found.latency.count() + found.refused, 20'000);
  EXPECT_LT(found.offered_rate, 0.99e7);
  EXPECT_THAT(found.generator_trouble, HasSubstr("could not keep up"));
}

TEST(HttpTrial, EndsWithWhatPreparePredictOrTheCheckpointThrows) {
  const auto descriptors = open_descriptors();
  const Trial endless{.rate = 500, .duration = Seconds(1000), .max_batch_size = 4, .max_wait = Seconds(1000)};
  HttpService bad_picture = service_taking({});
  bad_picture.prepare = [](std::string_view) -> Input { throw std::runtime_error("not a JPEG"); };
  EXPECT_THAT([&] { run(endless, bad_picture); }, ThrowsMessage<std::runtime_error>(HasSubstr("not a JPEG")));

  HttpService bad_model = service_taking({});
  bad_model.predict = [](std::span<const Input>) -> std::vector<std::int64_t> { throw std::bad_alloc(); };
  EXPECT_THROW(run(endless, bad_model), std::bad_alloc);

  for (const int calls : {0, 5}) {
    const auto checkpoint = [left = calls]() mutable {
      if (left-- == 0) throw std::range_error("cancelled");
    };
    EXPECT_THROW(run_http_trial(endless, service_taking(ms), checkpoint), std::range_error);
  }
  EXPECT_EQ(open_descriptors(), descriptors);
}

TEST(RequestLedger, CountsABrokenConnectionAsARefusalAndSaysSo) {
  const Trial trial{.rate = 2};
  RequestLedger ledger(trial, Arrivals(trial));
  ledger.lost();
  EXPECT_THROW(ledger.outcome(BatchLedger(trial)), std::runtime_error);
  ledger.answered(ms, {.inference = 1});
  EXPECT_TRUE(ledger.is_complete());
  EXPECT_EQ(ledger.outcome(BatchLedger(trial)).refused, 1);
  EXPECT_THAT(ledger.outcome(BatchLedger(trial)).generator_trouble, HasSubstr("of 1 of 2 requests broke"));
}

}  // namespace
}  // namespace gpuvet::serving
