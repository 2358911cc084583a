#include "workers/torch/procurement/workloads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "workers/torch/models/registry.hpp"
#include "workers/torch/objectives/registry.hpp"

namespace gpuvet::ml {
namespace {

using Plan = ScoredWorkload::Plan;

Schedule constant_rate(double rate, int64_t) {
  return [rate](int64_t) { return rate; };
}

/// timm's: in proportion to the batch, warmed up and then on a cosine, and changed once an epoch.
Schedule warmed_cosine(double rate_at_256, int64_t global_batch) {
  constexpr int64_t images_in_epoch = 4096;
  constexpr double first_rate = 1e-5;
  constexpr double warmup_epochs = 5;
  constexpr double epochs = 300;
  const double top = rate_at_256 * static_cast<double>(global_batch) / 256;
  return [=](int64_t step) {
    const int64_t whole_epochs = step / std::max<int64_t>(1, images_in_epoch / global_batch);
    const double epoch = std::min(static_cast<double>(whole_epochs), epochs);
    if (epoch < warmup_epochs) return std::lerp(first_rate, top, epoch / warmup_epochs);
    return top * (1 + std::cos(std::numbers::pi * epoch / epochs)) / 2;
  };
}

Schedule falling_for_100_steps(double rate, int64_t) {
  return [rate](int64_t step) { return rate * std::max(0.0, 1 - (static_cast<double>(step) / 100)); };
}

Regimen plain_sgd() { return {{.learning_rate = 0.01, .momentum = 0, .weight_decay = 0}, constant_rate}; }
Regimen of_timm(double rate) { return {{.learning_rate = rate, .weight_decay = 2e-5}, warmed_cosine, true}; }
Regimen adam(double rate) { return {{.recipe = Recipe::adam, .learning_rate = rate}, constant_rate}; }
Regimen of_opt() {
  return {{.recipe = Recipe::adamw, .learning_rate = 5e-5, .weight_decay = 0}, falling_for_100_steps};
}
Regimen of_stargan() { return {{.recipe = Recipe::adam, .learning_rate = 1e-4, .beta1 = 0.5}, constant_rate, true}; }

template <class Named>
const Named& named(const std::vector<Named>& all, const std::string& name) {
  const auto found = std::ranges::find(all, name, &Named::name);
  if (found == all.end()) throw std::logic_error("there is no network " + name);
  return *found;
}

Objective objective(const std::string& name) { return named(all_objectives(), name); }

/// Cross-entropy against random labels, of standard normal inputs.
Objective classifier(const std::string& name, double label_smoothing = 0) {
  const Model& model = named(all_models(), name);
  const auto batch = [&model](const Config& config, int64_t size, const Placement& placement) {
    std::vector<int64_t> sizes = model.sample(config).shape;
    sizes.insert(sizes.begin(), size);
    const Tensor values = at::randn(sizes, at::device(placement.device));
    return std::vector{sizes.size() == 4 ? values.contiguous(at::MemoryFormat::ChannelsLast) : values,
                       at::randint(config.integer("num_classes"), {size}, values.options().dtype(at::kLong))};
  };
  const auto build = [&model, label_smoothing](const Scope& scope, const Config& config, Collectives&) {
    const auto assess = [=, network = model.build(scope, config),
                         type = scope.placement().type](const std::vector<Tensor>& samples) {
      const Tensor logits = network({samples[0].to(type)}).logits;
      return Assessment{
          at::cross_entropy_loss(logits.to(at::kFloat), samples[1], {}, at::Reduction::Mean, -100, label_smoothing),
          {logits}};
    };
    return std::vector{Phase{assess}};
  };
  return {.name = name, .summary = model.summary, .parameters = model.parameters, .batch = batch, .build = build};
}

std::vector<ScoredWorkload> list_workloads() {
  constexpr double smoothing = 0.1;
  const std::string mixed = "tf32-fp16";
  std::vector<ScoredWorkload> all;
  const auto add = [&](std::string name, Objective what, int64_t batch_size, std::string precision, Regimen regimen,
                       std::string items, Plan plan = Plan::each_gpu) {
    all.push_back({std::move(name), std::move(what), batch_size, std::move(precision), std::move(regimen), plan,
                   std::move(items)});
  };
  for (const std::string& precision : scored_precisions()) {
    add("bert-" + precision, objective("bert-mlm"), 32, precision, adam(1e-3), "sequences");
    add("convnext_large-" + precision, classifier("convnext_large"), 128, precision, plain_sgd(), "images");
  }
  for (const auto& [suffix, plan] : {std::pair{"", Plan::each_gpu}, std::pair{"-multi", Plan::data_parallel}}) {
    add(fmt::format("davit_large{}", suffix), classifier("davit_large", smoothing), 128, mixed, of_timm(0.01), "images",
        plan);
    add(fmt::format("resnet152{}", suffix), classifier("resnet152", smoothing), 256, mixed, of_timm(0.1), "images",
        plan);
  }
  for (const std::string suffix : {"", "-multinode"}) {
    add("opt-1_3b" + suffix, objective("opt-1_3b"), 1, "fp16", of_opt(), "sequences", Plan::data_parallel);
    add("opt-6_7b" + suffix, objective("opt-6_7b"), 1, "fp16", of_opt(), "sequences", Plan::sharded);
  }
  add("dlrm", objective("dlrm"), 16384, "fp32", plain_sgd(), "samples", Plan::one_batch);
  add("focalnet", classifier("focalnet_base_lrf", smoothing), 128, mixed, of_timm(0.1), "images");
  add("reformer", objective("reformer"), 64, mixed, adam(1e-3), "sequences");
  add("regnet_y_128gf", classifier("regnet_y_128gf"), 64, mixed, plain_sgd(), "images");
  add("resnet50", classifier("resnet50"), 64, mixed, plain_sgd(), "images");
  add("stargan", objective("stargan"), 16, "fp32", of_stargan(), "images");
  add("super-slomo", objective("super-slomo"), 32, "tf32", adam(1e-4), "triplets of frames");
  add("t5", objective("t5-small"), 16, mixed, adam(1e-3), "pairs of sequences");
  add("whisper", classifier("whisper-tiny"), 64, mixed, adam(1e-3), "clips");
  std::ranges::sort(all, {}, &ScoredWorkload::name);
  return all;
}

}  // namespace

const std::vector<ScoredWorkload>& scored_workloads() {
  static const std::vector<ScoredWorkload> all = list_workloads();
  return all;
}

std::vector<std::string> scored_precisions() { return {"fp32", "tf32", "fp16", "tf32-fp16"}; }

int64_t global_batch(const ScoredWorkload& workload, const Config& config, int ranks) {
  const int64_t size = config.integer("batch_size");
  if (workload.plan != Plan::one_batch) return size * ranks;
  if (size < ranks) throw InputError(fmt::format("batch_size is {}, which {} ranks cannot divide", size, ranks));
  return size / ranks * ranks;
}

RunSetup setup_of(const ScoredWorkload& workload, const Config& config, at::Device device, int ranks) {
  const int64_t all_samples = global_batch(workload, config, ranks);
  const bool is_sharded = workload.plan == Plan::sharded;
  const bool has_half = config.text("precision").ends_with("fp16");
  return {.objective = &workload.objective,
          .config = config,
          .device = device,
          // Shards have float32 values of their own, so the weights that all ranks hold need not be.
          .precision = precision_named(!has_half ? "float32" : (is_sharded ? "float16" : "amp_float16")),
          .training = workload.regimen.training,
          .schedule = workload.regimen.schedule(config.number("learning_rate"), all_samples),
          .batch_size = workload.plan == Plan::one_batch ? all_samples : all_samples / ranks,
          .is_sharded = is_sharded};
}

}  // namespace gpuvet::ml
