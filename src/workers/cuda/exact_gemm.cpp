#include "workers/cuda/exact_gemm.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gpuvet::gpu {
namespace {

/// Gives each SM of the largest GPU several tiles.
constexpr std::size_t side = 2048;
constexpr std::size_t elements = side * side;
constexpr std::size_t tiles_across = side / tile_side;
constexpr std::size_t widest_bytes = elements * sizeof(double);

/// The largest integers that the format holds and whose sums stay exact.
unsigned reach_of(const TileKind& kind) {
  if (kind.operands == Operands::i8) return 127;
  // E5M2 has three significant bits, and Hopper's FP8 sums have 14, which a stage of these cannot fill.
  if (kind.input().bytes == 1) return 7;
  // Tensor cores may cut off the last of FP32's 24 bits.
  return reach_within(23, side);
}

Fault wrong_product(const ExactTest& test, const Damage& damage, const std::vector<SmReport>& tiles) {
  const auto [index, bit] = damage.first();
  const std::size_t row = index % side;
  const std::size_t column = index / side;
  const std::uint32_t sm = tiles.at((column / tile_side * tiles_across) + (row / tile_side)).sm;
  return {.message = fmt::format("the {} of SM {} made a wrong product, first in bit {} at row {}, column {}",
                                 test.unit, sm, bit, row, column),
          .count = damage.values,
          .detail = {{"sm", sm}, {"row", row}, {"column", column}, {"bit", bit}}};
}

}  // namespace

ExactGemm::ExactGemm(cudaStream_t stream)
    : stream_(stream),
      problem_(side, side, stream),
      a_(Buffer::on_device(widest_bytes)),
      b_(Buffer::on_device(widest_bytes)),
      product_(Buffer::on_device(widest_bytes)),
      answer_(Buffer::on_device(widest_bytes)),
      reports_(Buffer::on_device(tiles_across * tiles_across * sizeof(SmReport))),
      damage_(stream) {}

ExactRound ExactGemm::run(const ExactTest& test, std::uint64_t seed, bool plants, bool confirms) {
  const std::size_t place = test.kind.value();  // NOLINT(bugprone-unchecked-optional-access)
  const TileKind& kind = tile_kinds.at(place);
  problem_.draw(seed, reach_of(kind));
  problem_.write_inputs(a_.data(), b_.data(), kind.input());
  problem_.write_answer(answer_.data(), kind.sum());
  fill_bytes(reports_, 0, stream_);
  const TileInputs inputs{a_.data(), b_.data(), static_cast<unsigned>(side * kind.input().bytes / stage_bytes)};
  check(launch_tile_product(place, inputs, side, product_.data(), reports_.data<SmReport>(), stream_), "multiply");
  const BitPlace plant = place_to_plant(seed + place, elements, test.result_bits());
  if (plants) launch_flip(product_.data(), kind.sum().bytes, plant, stream_);
  launch_compare(product_.data(), answer_.data(), kind.sum(), elements, Zeros::differ, damage_.get(), stream_);

  const Damage damage = damage_.take();
  const auto tiles = download<SmReport>(reports_, stream_);
  ExactRound round;
  std::ranges::transform(tiles, std::back_inserter(round.sms), &SmReport::sm);
  const bool is_planted = plants && damage.is_only(plant);
  if ((confirms || (damage.values > 0 && !is_planted)) && !problem_.answer_is_right()) {
    round.faults.push_back({.message = "the integer units made a product that the CPU finds wrong",
                            .count = std::max(damage.values, 1ULL),
                            .detail = {{"unit", "integer units"}}});
  } else if (damage.values > 0) {
    round.faults.push_back(wrong_product(test, damage, tiles));
    round.faults.back().is_planted = is_planted;
  }
  return round;
}

}  // namespace gpuvet::gpu
