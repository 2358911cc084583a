#include "workers/cuda/memory_test.hpp"

#include <fmt/format.h>

#include <array>

namespace gpuvet::gpu {
namespace {

constexpr std::size_t word_bytes = sizeof(std::uint64_t);
/// What the driver hands memory out in.
constexpr std::size_t page_bytes = 2 * mib;
constexpr std::size_t least_piece_bytes = 16 * page_bytes;
/// HIP launches fewer than 2^32 threads at once, which sweep 256 GiB.
constexpr std::size_t most_piece_bytes = std::size_t{192} * gib;

constexpr Sweep write{.checks = false, .writes = true, .inverted = true, .descending = false};
constexpr Sweep invert_upwards{.checks = true, .writes = true, .inverted = false, .descending = false};
constexpr Sweep restore_downwards{.checks = true, .writes = true, .inverted = true, .descending = true};
constexpr Sweep check_upright{.checks = true, .writes = false, .inverted = false, .descending = false};
constexpr Sweep check_inverted{.checks = true, .writes = false, .inverted = true, .descending = false};

/// Between them, these set any two bits of a word against each other.
std::uint64_t constant_for(std::uint64_t seed) {
  constexpr std::array<std::uint64_t, 7> constants{0,
                                                   0x5555555555555555,
                                                   0x3333333333333333,
                                                   0x0F0F0F0F0F0F0F0F,
                                                   0x00FF00FF00FF00FF,
                                                   0x0000FFFF0000FFFF,
                                                   0x00000000FFFFFFFF};
  return constants.at(seed % constants.size());
}

struct Recipe {
  MemoryPattern pattern;
  std::vector<Sweep> sweeps;
};

/// In each, every bit is read back both as 0 and as 1.
Recipe recipe_for(const std::string& name, std::uint64_t seed) {
  using Kind = MemoryPattern::Kind;
  if (name == "address") return {{Kind::address, 0}, {write, invert_upwards, check_inverted}};
  if (name == "random") return {{Kind::random, random_word(seed, 0)}, {write, invert_upwards, check_inverted}};
  return {{Kind::constant, constant_for(seed)}, {write, invert_upwards, restore_downwards, check_upright}};
}

}  // namespace

std::vector<std::string> memory_pattern_names() { return {"address", "moving_inversions", "random"}; }

MemoryTest::MemoryTest(std::size_t wanted_bytes) {
  // A kernel is loaded at its first launch, which needs memory too.
  const Buffer scrap = Buffer::on_device(sweep_block_bytes);
  launch_sweep(scrap.data(), scrap.bytes(), 0, {}, write, damage_.get(), timer_.stream().get());
  timer_.time([&] { launch_flip(scrap.data(), word_bytes, {}, timer_.stream().get()); });

  const std::size_t wanted_pages = std::max<std::size_t>(wanted_bytes / page_bytes, 1);
  for (std::size_t pages = std::min(wanted_pages, most_piece_bytes / page_bytes); pages > 0;
       pages = std::min(pages, wanted_pages - (bytes_ / page_bytes))) {
    try {
      bytes_ += pieces_.emplace_back(Buffer::on_device(pages * page_bytes)).bytes();
    } catch (const sdk::JobError&) {
      if (pages * page_bytes <= least_piece_bytes && pieces_.empty()) throw;
      pages = pages * page_bytes > least_piece_bytes ? pages / 2 : 0;
    }
  }
}

MemoryPass MemoryTest::run(const std::string& pattern_name, std::uint64_t seed, bool plants) {
  const Recipe recipe = recipe_for(pattern_name, seed);
  const BitPlace plant = place_to_plant(seed, bytes_ / word_bytes, 64);
  // Every sweep that checks gets its turn at a planted fault.
  const std::size_t planted_before = 1 + (random_word(seed, 1) % (recipe.sweeps.size() - 1));
  MemoryPass pass;
  for (std::size_t place = 0; const Sweep& sweep : recipe.sweeps) {
    const bool is_planted = plants && place++ == planted_before;
    if (is_planted) launch_flip(word_at(plant.index), word_bytes, {.bit = plant.bit}, timer_.stream().get());
    pass.time += timer_.time([&] { launch(recipe.pattern, sweep); });
    pass.bytes += static_cast<double>(bytes_) * (sweep.checks && sweep.writes ? 2 : 1);
    if (const Damage damage = damage_.take(); damage.values > 0) {
      pass.faults.push_back(describe(damage));
      pass.faults.back().is_planted = is_planted && damage.is_only(plant);
    }
  }
  return pass;
}

void MemoryTest::launch(const MemoryPattern& pattern, const Sweep& sweep) const {
  std::size_t done = 0;
  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    const Buffer& piece = pieces_[sweep.descending ? pieces_.size() - 1 - i : i];
    const std::size_t start = sweep.descending ? bytes_ - done - piece.bytes() : done;
    launch_sweep(piece.data(), piece.bytes(), start / word_bytes, pattern, sweep, damage_.get(), timer_.stream().get());
    done += piece.bytes();
  }
}

std::uint64_t* MemoryTest::word_at(std::uint64_t index) const {
  auto piece = pieces_.begin();
  for (; index >= piece->bytes() / word_bytes; ++piece) index -= piece->bytes() / word_bytes;
  return piece->data<std::uint64_t>() + index;
}

Fault MemoryTest::describe(const Damage& damage) const {
  const auto [index, bit] = damage.first();
  return {
      .message = fmt::format("memory read back wrong, first in bit {} of the word at {:#x}", bit, index * word_bytes),
      .count = damage.values,
      .detail = {{"address", index * word_bytes},
                 {"virtual_address", fmt::format("{}", fmt::ptr(word_at(index)))},
                 {"bit", bit},
                 {"wrong_bits", damage.bits},
                 {"unit", "memory"}}};
}

}  // namespace gpuvet::gpu
