#include "workers/torch/cases/fitting.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "workers/torch/cases/batch_search.hpp"
#include "workers/torch/engine/memory.hpp"
#include "workers/torch/epochs/epochs.hpp"

namespace gpuvet::ml {
namespace {

constexpr int64_t largest_automatic_batch = 65536;
/// From here on, one sample more or less hardly matters.
constexpr int64_t large_batch = 32;
/// Of the memory, held back in a trial. How much is lost between tensors differs from one run to the next.
constexpr double trial_margin = 0.05;

/// While it lives, cuDNN times its kernels only if it did before and `allows`.
class Tuning {
 public:
  explicit Tuning(bool allows) { at::globalContext().setBenchmarkCuDNN(usual_ && allows); }
  Tuning(const Tuning&) = delete;
  Tuning& operator=(const Tuning&) = delete;
  ~Tuning() { at::globalContext().setBenchmarkCuDNN(usual_); }

 private:
  bool usual_ = at::globalContext().benchmarkCuDNN();
};

/// Takes the memory that the case would, and the margin, without the other ranks.
void rehearse(const Site& site, const Case& what) {
  const auto margin_bytes = static_cast<int64_t>(trial_margin * memory::limit_bytes(site.device()));
  std::vector<Tensor> ballast{at::empty(margin_bytes, at::dtype(at::kByte).device(site.device()))};
  const auto stand_in_for_buckets = [&](Instance& instance) {
    if (!what.training || site.ranks().size() == 1) return;
    for (const Tensor& weight : instance.weights().parameters()) ballast.push_back(at::empty_like(weight));
  };
  // An eager step finds memory as the one before it left it.
  const int steps = what.setup.captures() ? Replay::settling_calls : (site.gpu() ? 3 : 1);
  if (what.task != nullptr) {
    Instance instance(what.setup);
    stand_in_for_buckets(instance);
    rehearse_epochs(*what.task, instance, *what.training, what.feed.batch_size, steps);
    site.synchronize();
    return;
  }
  Workload workload(what);
  stand_in_for_buckets(workload.instance());
  workload.take_steps(steps);
  site.synchronize();
}

std::optional<double> try_batch(const Site& site, Case what, int64_t size) {
  site.job().checkpoint();
  site.job().progress(fmt::format("{}: trying a batch of {}", what.label(), size));
  // Timing cuDNN's kernels for a large batch takes many times as long as the trial. But cuDNN keeps its first choice
  // for a shape, so the trial has another shape than the measurement will.
  const bool skips_tuning =
      site.gpu() && size >= large_batch && what.setup.model->sample(what.setup.config).shape.size() == 3;
  const int64_t stored = what.feed.storage == Storage::device ? what.feed.sample_count / size : 1;
  what.feed.batch_size = skips_tuning ? size + 1 : size;
  what.feed.sample_count = stored * what.feed.batch_size;
  what.setup.weights.clear();
  const Tuning tuning(!skips_tuning);
  memory::reset(site.device());
  if (!fits_in_memory([&] { rehearse(site, what); })) return std::nullopt;
  return memory::peak_bytes(site.device());
}

int64_t largest_fitting(const Site& site, const Case& what, int64_t ceiling) {
  return largest_batch([&](int64_t size) { return try_batch(site, what, size); }, memory::limit_bytes(site.device()),
                       ceiling);
}

std::string room_of(const Site& site) {
  return fmt::format("{} GiB of {} memory", format_figure(memory::limit_bytes(site.device()) / gib),
                     site.gpu() ? "GPU" : "host");
}

sdk::JobError nothing_fits(const Site& site) {
  return {return_code::exception,
          fmt::format("out of memory: not even a batch_size of 1 fits in {}; choose a smaller model, "
                      "fewer layers, a shorter input or a 16-bit precision",
                      room_of(site))};
}

}  // namespace

int64_t automatic_batch_size(const Site& site, const Case& what) {
  const int64_t examples =
      what.task != nullptr ? std::ssize(what.task->dataset.training) / site.ranks().size() : largest_automatic_batch;
  const auto own =
      static_cast<double>(largest_fitting(site, what, std::clamp<int64_t>(examples, 1, largest_automatic_batch)));
  const auto size = static_cast<int64_t>(site.agree({own}, Reduction::min)[0]);
  if (size == 0) throw nothing_fits(site);
  return size;
}

sdk::JobError out_of_memory(const Site& site, const Case& what) {
  // A trial leaves out cuDNN's tuning and the other ranks, so it must not come back with nearly the size that failed.
  const int64_t failed = what.feed.batch_size;
  const auto too_large = [&](const std::string& advice, Situation::Kind kind) {
    return sdk::JobError(
        return_code::exception,
        fmt::format("out of memory: a batch_size of {} does not fit in {}; {}", failed, room_of(site), advice),
        {.kind = kind});
  };
  // A batch norm may refuse a batch of one, and a user's model any size but its own.
  const auto refused = [&](const std::exception& error) {
    return too_large("a smaller one is refused: " + short_message(error), Situation::Kind::other);
  };
  try {
    const int64_t size = largest_fitting(site, what, failed - std::max<int64_t>(1, failed / 32));
    return size == 0 ? nothing_fits(site)
                     : too_large(fmt::format("{} would fit", size), Situation::Kind::batch_too_large);
  } catch (const InputError& error) {
    return refused(error);
  } catch (const c10::ValueError& error) {
    return refused(error);
  }
}

}  // namespace gpuvet::ml
