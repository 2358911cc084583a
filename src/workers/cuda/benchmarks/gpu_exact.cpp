#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "workers/cuda/exact_gemm.hpp"
#include "workers/cuda/sm_comparison.hpp"
#include "workers/gpu/stream.hpp"

namespace gpuvet::benchmarks {
namespace {

/// For each test, the first fault of this many SMs is told in full. The metrics count them all.
constexpr std::size_t max_places_told = 4;

/// One test's account over all rounds.
struct Record {
  gpu::ExactTest test;
  std::set<std::uint32_t> sms = {};
  std::set<std::string> places_told = {};
  gpu::AnswerChain answers = {};
  std::uint64_t wrong = 0;
  std::uint64_t plants_found = 0;

  void add(sdk::Job& job, std::uint64_t seed, gpu::ExactRound round) {
    sms.insert(round.sms.begin(), round.sms.end());
    for (gpu::Fault& fault : round.faults) {
      wrong += fault.count;
      plants_found += fault.is_planted ? 1 : 0;
      const std::string place = fault.is_planted ? "planted" : fault.detail.value("sm", Json()).dump();
      if (places_told.size() == max_places_told || !places_told.insert(place).second) continue;
      fault.message = fmt::format("in {}, {}", test.name, fault.message);
      fault.detail.emplace("unit", test.unit);
      fault.detail.update({{"test", test.name}, {"seed", seed}});
      gpu::report_fault(job, std::move(fault), fmt::format("--tests {} --seed {} --rounds 1", test.name, seed));
    }
    if (test.is_gemm) return;
    if (const auto chain = answers.add(round.digest.value_or(0))) {
      const std::uint64_t first_seed = seed + 1 - static_cast<std::uint64_t>(answers.rounds());
      job.answer(fmt::format("--tests {} --seed {} --rounds {}", test.name, first_seed, answers.rounds()), *chain);
    }
  }
};

std::vector<Record> chosen_tests(sdk::Job& job, const gpu::Device& device) {
  int code_version = 0;
  gpu::check(gpu::tile_code_version(&code_version), "load a kernel");
  const auto asked = job.texts("tests");
  std::vector<Record> records;
  for (const auto& test : gpu::exact_tests()) {
    const bool is_asked = std::ranges::count(asked, test.name) > 0;
    if (test.runs_in(code_version) && (is_asked || asked.empty())) {
      records.push_back({test});
    } else if (test.runs_in(device.compute_capability) && (is_asked || asked.empty())) {
      job.note(test.name + " is left out: the CUDA toolkit of this build is too old for this GPU");
    } else if (is_asked) {
      job.note(test.name + " is left out: this GPU lacks the instruction");
    }
  }
  if (records.empty()) throw sdk::JobError(return_code::no_supported_precision, "this GPU can run none of the tests");
  return records;
}

void report_counts(sdk::Job& job, const std::vector<Record>& records, std::uint64_t planted_in_each) {
  std::uint64_t wrong = 0;
  for (const Record& record : records) {
    wrong += record.wrong;
    job.report(record.test.name + "_wrong", static_cast<double>(record.wrong));
    if (planted_in_each == 0) continue;
    job.report(record.test.name + "_planted", static_cast<double>(planted_in_each));
    job.report(record.test.name + "_found", static_cast<double>(record.plants_found));
  }
  job.report("wrong_values", static_cast<double>(wrong));
}

void run(sdk::Job& job) {
  const gpu::Device device = gpu::chosen_device(job);
  std::vector<Record> records = chosen_tests(job, device);
  const gpu::Trial trial = gpu::trial_of(job);
  const gpu::Stream stream;
  gpu::ExactGemm gemm(stream.get());
  gpu::SmComparison comparison(device, stream.get());

  std::uint64_t rounds = 0;
  const auto measured = gpu::run_rounds(job, trial, "looking for wrong answers", [&](std::uint64_t seed) {
    const auto start = Clock::now();
    for (Record& record : records) {
      record.add(job, seed,
                 record.test.is_gemm ? gemm.run(record.test, seed, trial.plants, rounds == 0)
                                     : comparison.run(record.test, seed, trial.plants));
    }
    ++rounds;
    return 1 / since(start).count();
  });

  const Record& narrowest = *std::ranges::min_element(records, {}, [](const Record& one) { return one.sms.size(); });
  const auto covered = static_cast<int>(narrowest.sms.size());
  job.note(fmt::format("{} tests ran {} time{} each, on {} of the {} SMs", records.size(), rounds,
                       rounds == 1 ? "" : "s", covered, device.sm_count));
  job.report("sm_coverage", {.value = 100.0 * covered / device.sm_count, .telemetry = measured.telemetry});
  job.report("rounds", static_cast<double>(rounds));
  report_counts(job, records, trial.plants ? rounds : 0);
  if (covered < device.sm_count) {
    job.problem(return_code::exception, fmt::format("{} reached only {} of the {} SMs; is the GPU shared through MPS?",
                                                    narrowest.test.name, covered, device.sm_count));
  }
}

}  // namespace

sdk::Benchmark gpu_exact() {
  std::vector<std::string> names;
  std::ranges::transform(gpu::exact_tests(), std::back_inserter(names), &gpu::ExactTest::name);
  const auto tests = sdk::parameter::texts(
      "tests", {}, names, "Empty, all that the GPU has. `gemm_` ones have a known answer; `sm_` ones compare the SMs.");
  return {{.name = "gpu-exact",
           .summary = "Silent wrong answers, from products with an exact answer and by comparing every SM",
           .needs_gpu = true,
           .launch = Launch::each_gpu,
           .parameters = gpu::with_trial_parameters(3, {tests, gpu::device_parameter(), gpu::rounds_parameter()}),
           .metrics = {{"wrong_values", "count", Better::lower, "Wrong elements of products, and SMs that differed"},
                       {"sm_coverage", "%", Better::higher, "The share of the SMs that every test ran on"},
                       {"rounds", "count", Better::neither, "How often each test ran"},
                       {"<test>_wrong", "count", Better::lower, "One test's part of `wrong_values`"},
                       {"<test>_planted", "count", Better::neither, "With `plant`: the bits flipped"},
                       {"<test>_found", "count", Better::neither, "With `plant`: those found, at the right place"}}},
          run};
}

}  // namespace gpuvet::benchmarks
