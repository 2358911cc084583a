#include "workers/gpu/trial.hpp"

#include <fmt/format.h>

#include <bit>

#include "workers/gpu/kernels/random.hpp"

namespace gpuvet::gpu {
namespace {

constexpr double month_s = 31 * 24 * 3600;
/// With room for the rounds below 2^53, which every JSON reader keeps whole.
constexpr unsigned seed_bits = 52;

}  // namespace

std::vector<ParameterSpec> with_trial_parameters(double default_seconds, std::vector<ParameterSpec> own) {
  namespace parameter = sdk::parameter;
  own.insert(
      own.end(),
      {parameter::at_most(month_s, parameter::number("time", default_seconds, 0.001, "Seconds to run for.")),
       parameter::at_most(1, parameter::number("time_share", 1, 0.001, "The share of `time` that this job takes.")),
       parameter::integer("part", 0, 0, "Numbers the jobs of a long test, so that each has data of its own."),
       parameter::at_most(0x1p53, parameter::integer("seed", std::nullopt, 0,
                                                     "Of the first round, to replay a fault; unset, a fresh one.")),
       parameter::flag("plant", "Flips bits in the results on purpose, to prove that they would be found.")});
  return own;
}

ParameterSpec rounds_parameter() {
  return sdk::parameter::at_most(
      1e9, sdk::parameter::integer("rounds", std::nullopt, 1, "Each has new data; unset, as many as fit in `time`."));
}

Trial trial_of(sdk::Job& job) {
  const double duration = job.get<double>("duration");
  const std::uint64_t fresh = random_word(job.seed(), job.get<std::uint64_t>("part")) >> (64 - seed_bits);
  const Trial trial{
      .time = Seconds((duration > 0 ? duration : job.get<double>("time")) * job.get<double>("time_share")),
      .first_seed = job.find<std::uint64_t>("seed").value_or(fresh),
      .plants = job.flag("plant")};
  job.note(fmt::format("the first seed is {}", trial.first_seed));
  if (trial.plants) job.note("faults are planted on purpose");
  return trial;
}

sdk::Measurement run_rounds(sdk::Job& job, const Trial& trial, const std::string& label,
                            const std::function<double(std::uint64_t seed)>& round) {
  sdk::Sampling sampling{.warmup_steps = 0, .steps = job.find<std::int64_t>("rounds")};
  if (!sampling.steps) sampling.duration = trial.time;
  std::uint64_t seed = trial.first_seed;
  return job.sample(label, sampling, [&](std::int64_t rounds) {
    double time_for_each = 0;
    for (std::int64_t i = 0; i < rounds; ++i) {
      job.checkpoint();
      time_for_each += 1 / round(seed++);
    }
    return static_cast<double>(rounds) / time_for_each;
  });
}

BitPlace place_to_plant(std::uint64_t seed, std::uint64_t values, unsigned bits) {
  return {.index = random_word(seed, values) % values, .bit = static_cast<unsigned>(seed % bits)};
}

void report_fault(sdk::Job& job, Fault fault, const std::string& replay) {
  fault.detail["planted"] = fault.is_planted;
  fault.detail["replay"] = replay;
  job.mismatch(fault.message, fault.count, std::move(fault.detail));
}

std::optional<std::uint64_t> AnswerChain::add(std::uint64_t digest) {
  chain_ = random_word(chain_ ^ digest, rounds_++);
  return rounds_ >> std::countr_zero(rounds_) < 16 ? std::optional(chain_) : std::nullopt;
}

}  // namespace gpuvet::gpu
