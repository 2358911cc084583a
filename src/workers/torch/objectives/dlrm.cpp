#include <cmath>

#include "workers/sdk/parameters.hpp"
#include "workers/torch/collectives/collectives.hpp"
#include "workers/torch/core/objective.hpp"
#include "workers/torch/layers/linear.hpp"

namespace gpuvet::ml::objectives {
namespace {

constexpr int64_t table_count = 8;
constexpr int64_t largest_bag = 100;

/// The batch is the dense features and the targets of all ranks' samples, and then three tensors for each table.
struct Bags {
  Tensor rows;
  /// Where each sample's rows start.
  Tensor offsets;
  /// The sample of each row.
  Tensor samples;
};

Bags bags_of(const std::vector<Tensor>& batch, int64_t table) {
  const auto first = static_cast<std::size_t>(2 + (3 * table));
  return {batch[first], batch[first + 1], batch[first + 2]};
}

std::vector<Tensor> dlrm_batch(const Config& config, int64_t size, const Placement& placement) {
  const auto reals = at::device(placement.device);
  const auto whole = reals.dtype(at::kLong);
  std::vector<Tensor> batch{at::rand({size, config.integer("dense_features")}, reals), at::rand({size, 1}, reals)};
  for (int64_t table = 0; table < table_count; ++table) {
    const Tensor sizes = at::randint(1, largest_bag + 1, {size}, whole);
    const Tensor samples = at::repeat_interleave(sizes);
    batch.insert(batch.end(),
                 {at::randint(config.integer("table_rows"), samples.sizes(), whole), sizes.cumsum(0) - sizes, samples});
  }
  return batch;
}

/// The ranks take the tables in turn. Each looks up all ranks' samples in its own, and sends every rank its part.
class Tables {
 public:
  Tables(const Scope& scope, const Config& config, Collectives& ranks)
      : ranks_(ranks), slots_((table_count + ranks.size() - 1) / ranks.size()), width_(config.integer("table_width")) {
    const int64_t rows = config.integer("table_rows");
    for (int64_t table = ranks.rank(); table < table_count; table += ranks.size()) {
      const Init start = init::uniform(1 / std::sqrt(static_cast<double>(rows)));
      own_.push_back((scope / table).tensor("weight", {rows, width_}, start).detach());
    }
  }

  /// [this rank's samples, tables, width]
  Tensor look_up(const std::vector<Tensor>& batch) {
    const int64_t samples = batch[0].size(0) / ranks_.size();
    // Every rank sends as much, even one with a table less.
    const Tensor sent = at::zeros({ranks_.size(), slots_, samples, width_}, batch[0].options());
    bags_.clear();
    for (int64_t slot = 0; const Tensor& table : own_) {
      const Bags& bags = bags_.emplace_back(bags_of(batch, ranks_.rank() + (slot * ranks_.size())));
      const Tensor sums = std::get<0>(at::embedding_bag(table, bags.rows, bags.offsets));
      sent.select(1, slot++).copy_(sums.view({ranks_.size(), samples, width_}));
    }
    received_ = exchanged(sent).requires_grad_(true);
    return received_.permute({2, 1, 0, 3}).flatten(1, 2).narrow(1, 0, table_count);
  }

  /// A step of SGD on just the rows that were looked up.
  void update(const Tensor& learning_rate) {
    // Each rank's loss is the mean over its own samples.
    const Tensor changes = exchanged(received_.grad().contiguous()) * (learning_rate / -ranks_.size());
    for (std::size_t slot = 0; slot < own_.size(); ++slot) {
      const Tensor of_samples = changes.select(1, static_cast<int64_t>(slot)).flatten(0, 1);
      own_[slot].index_add_(0, bags_[slot].rows, of_samples.index_select(0, bags_[slot].samples));
    }
    received_.reset();
  }

 private:
  Tensor exchanged(const Tensor& sent) const {
    Tensor received = at::empty_like(sent);
    ranks_.all_to_all(sent, received);
    return received;
  }

  Collectives& ranks_;
  int64_t slots_;
  int64_t width_;
  std::vector<Tensor> own_;
  /// Of the step under way.
  std::vector<Bags> bags_;
  Tensor received_;
};

std::vector<Linear> perceptron(const Scope& scope, const std::vector<int64_t>& widths) {
  std::vector<Linear> layers;
  for (std::size_t layer = 1; layer < widths.size(); ++layer) {
    layers.emplace_back(scope / std::ssize(layers), widths[layer - 1], widths[layer]);
  }
  return layers;
}

/// Where the entries below the diagonal are, in a flattened square.
Tensor places_of_pairs(int64_t side, at::Device device) {
  const Tensor pairs = at::tril_indices(side, side, -1);
  return (pairs[0] * side + pairs[1]).to(device);
}

std::vector<Phase> build_dlrm(const Scope& scope, const Config& config, Collectives& ranks) {
  const int64_t features = config.integer("dense_features");
  const int64_t width = config.integer("table_width");
  const int64_t hidden = config.integer("hidden_size");
  const Tensor pairs = places_of_pairs(table_count + 1, scope.placement().device);
  const auto bottom = perceptron(scope / "dense.bottom", {features, features, width});
  const auto top = perceptron(scope / "dense.top", {width + pairs.size(0), hidden, hidden, hidden, 1});
  const auto tables = std::make_shared<Tables>(scope / "tables", config, ranks);

  const auto assess = [=, &ranks](const std::vector<Tensor>& batch) {
    const auto own = [&](const Tensor& all) {
      return all.chunk(ranks.size()).at(static_cast<std::size_t>(ranks.rank()));
    };
    Tensor x = own(batch[0]);
    for (const Linear& layer : bottom) x = layer(x, Activation::relu);
    const Tensor vectors = at::cat({x.unsqueeze(1), tables->look_up(batch)}, 1);
    x = at::cat({x, at::bmm(vectors, vectors.transpose(1, 2)).flatten(1).index_select(1, pairs)}, 1);
    for (const Linear& layer : top) x = &layer == &top.back() ? layer(x).sigmoid() : layer(x, Activation::relu);
    return Assessment{at::mse_loss(x.to(at::kFloat), own(batch[1])), {x}};
  };
  return {{.assess = assess, .trains = "dense.", .update = [tables](const Tensor& rate) { tables->update(rate); }}};
}

}  // namespace

std::vector<Objective> dlrm() {
  const auto size = [](const char* name, int64_t fallback, const char* help) {
    return sdk::parameter::at_most(1 << 30, sdk::parameter::integer(name, fallback, 1, help));
  };
  return {{.name = "dlrm",
           .summary = "DLRM, with its eight tables spread over the ranks",
           .parameters = {size("dense_features", 512, "The real values of a sample."),
                          size("table_rows", 1'000'000, "The rows of each table."),
                          size("table_width", 64, "The values in a row."), shape::hidden_size(1024)},
           .batch = dlrm_batch,
           .build = build_dlrm}};
}

}  // namespace gpuvet::ml::objectives
