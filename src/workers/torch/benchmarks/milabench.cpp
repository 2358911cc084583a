#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "workers/torch/engine/memory.hpp"
#include "workers/torch/engine/step_times.hpp"
#include "workers/torch/procurement/workloads.hpp"

namespace gpuvet::benchmarks {
namespace {

using ml::ScoredWorkload;

void set_arithmetic(const sdk::Job& job, const ScoredWorkload& workload) {
  at::Context& context = at::globalContext();
  context.setAllowTF32CuBLAS(job.text("precision").starts_with("tf32"));
  // milabench leaves this on in every precision.
  context.setAllowTF32CuDNN(true);
  context.setBenchmarkCuDNN(workload.regimen.tunes_cudnn);
}

void require_finite_loss(const ml::Site& site, const ml::TrainingRun& run, std::int64_t step) {
  const bool is_finite = std::isfinite(run.loss());
  if (site.agree({is_finite ? 0.0 : 1.0}, ml::Reduction::max)[0] == 0) return;
  throw sdk::JobError(return_code::invalid_result, fmt::format("the loss is not a finite number at step {}{}", step,
                                                               is_finite ? " on another rank" : ""));
}

/// A step that overflows has no update and so is faster. A few are how the loss finds its scale.
void require_updates(std::int64_t left_out, std::int64_t steps) {
  constexpr std::int64_t steps_to_find_scale = 16;
  if (left_out <= std::max(steps_to_find_scale, steps / 2)) return;
  throw sdk::JobError(
      return_code::invalid_result,
      fmt::format("the gradients overflowed in {} of {} steps, so the rate is not one of training", left_out, steps));
}

void report_rate(sdk::Job& job, const ml::StepTimes& rounds, double items_in_round) {
  std::vector<double> rates = rounds.mean.samples;
  for (double& rate : rates) rate = items_in_round * 1e3 / rate;
  sdk::Measurement rate = sdk::summarize(std::move(rates), sdk::Statistic::rate);
  rate.telemetry = rounds.mean.telemetry;
  job.report("rate", rate);
}

void train(const ml::Site& site, const ScoredWorkload& workload) {
  sdk::Job& job = site.job();
  const ml::Config config{job.request().parameters};
  const int ranks = site.ranks().size();
  ml::RunSetup setup = ml::setup_of(workload, config, site.device(), ranks);
  setup.seed = job.seed();
  job.progress("building the network");
  ml::TrainingRun run(std::move(setup), site.ranks());
  std::int64_t steps = 0;
  const auto take_round = [&] {
    run.take_round();
    steps += run.steps_in_round();
  };
  for (int call = 0; site.gpu() && call < ml::Replay::settling_calls; ++call) {
    take_round();
    job.checkpoint();
  }

  sdk::Sampling sampling = job.sampling();
  // A power cap takes a second or two to set in.
  if (site.gpu()) sampling.min_warmup_share = sampling.min_sampling_share = 0.1;
  const auto after = [&](std::optional<std::int64_t>) { require_finite_loss(site, run, steps); };
  const ml::StepTimes rounds = ml::time_steps(site, "training", sampling, {.run = take_round, .after = after});
  require_updates(run.steps_left_out(), steps);
  if (site.ranks().rank() != 0) return;

  report_rate(job, rounds, static_cast<double>(ml::global_batch(workload, config, ranks) * run.steps_in_round()));
  job.report("step_time", sdk::scaled(rounds.mean, 1.0 / run.steps_in_round()));
  job.report("loss", run.loss());
  job.report("peak_memory", ml::memory::peak_bytes(site.device()) / mib);
}

void run_workload(const ml::Site& site, const ScoredWorkload& workload) {
  sdk::Job& job = site.job();
  set_arithmetic(job, workload);
  if (ml::fits_in_memory([&] { train(site, workload); })) return;
  const std::string advice = workload.plan == ScoredWorkload::Plan::sharded
                                 ? "it needs 2 bytes a parameter on each GPU, and 14 more divided among the GPUs"
                                 : "a smaller batch_size may fit, but its rate is not milabench's workload";
  throw sdk::JobError(return_code::exception,
                      fmt::format("{} at batch {} on {} does not fit in {} GiB of memory; {}", workload.name,
                                  job.integer("batch_size"), counted(site.ranks().size(), "rank"),
                                  format_figure(ml::memory::limit_bytes(site.device()) / gib), advice));
}

std::vector<ParameterSpec> parameters_of(const ScoredWorkload& workload) {
  namespace parameter = sdk::parameter;
  const bool is_total = workload.plan == ScoredWorkload::Plan::one_batch;
  std::vector<ParameterSpec> all = workload.objective.parameters;
  all.insert(
      all.end(),
      {parameter::at_most(1e7, parameter::integer("batch_size", workload.batch_size, 1,
                                                  is_total ? "Samples in a step of all ranks together."
                                                           : "Samples in a step of each rank.")),
       parameter::text("precision", workload.precision, ml::scored_precisions(),
                       "`tf32` lets matrix products use TF32, and `fp16` is mixed precision with a scaled loss."),
       parameter::number("learning_rate", workload.regimen.training.learning_rate, 0,
                         "What the recipe's schedule starts from."),
       parameter::warmup_steps("num_warmup"), parameter::measured_steps("num_steps"), parameter::max_time(20),
       parameter::tolerance(0.5)});
  std::ranges::copy(ml::site_parameters(), std::back_inserter(all));
  return all;
}

}  // namespace

std::vector<sdk::Benchmark> milabench() {
  std::vector<sdk::Benchmark> benchmarks;
  for (const ScoredWorkload& workload : ml::scored_workloads()) {
    BenchmarkSpec spec{.name = "milabench-" + workload.name,
                       .summary = fmt::format("milabench's {}, in {} a second", workload.name, workload.items),
                       .needs_gpu = true,
                       .launch = Launch::each_gpu,
                       .parameters = parameters_of(workload),
                       .metrics = {{"rate", "items/s", Better::higher, "Of all joined ranks together."},
                                   {"step_time", "ms", Better::lower, "The mean step."},
                                   {"loss", "", Better::neither, "Of the last step."},
                                   {"peak_memory", "MiB", Better::neither, "The most that tensors held on one GPU."}},
                       .type = "model"};
    benchmarks.push_back({std::move(spec), ml::on_site([&workload](ml::Site& site) { run_workload(site, workload); })});
  }
  return benchmarks;
}

}  // namespace gpuvet::benchmarks
