#include "workers/blas/burn_load.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gpuvet::gpu {
namespace {

constexpr std::size_t side = BurnLoad::shape.m;
constexpr std::size_t elements = side * side;

NumberFormat layout_of(Element type) {
  if (type == Element::f64) return number_format::f64;
  return type == Element::f32 ? number_format::f32 : number_format::f16;
}

}  // namespace

GemmFormat burn_format(bool doubles, bool tensor_core) {
  const auto formats = precision_formats();
  const auto named = [&](const char* name) { return *std::ranges::find(formats, name, &GemmFormat::name); };
  if (doubles) {
    GemmFormat format = named("fp64");
    format.units = Units::any;
    return format;
  }
  if (!tensor_core) return named("fp32");
  GemmFormat format = named("fp16_tc");
  format.d = Element::f32;
  format.compute = CUBLAS_COMPUTE_32F;
  format.tolerance = named("tf32_tc").tolerance;
  return format;
}

BurnLoad::BurnLoad(const GemmFormat& format)
    : input_(layout_of(format.a)),
      output_(layout_of(format.d)),
      gemm_(blas_, format, shape, GemmData::random, false, 0),
      problem_(side, shape.k, stream()),
      answer_(Buffer::on_device(elements * output_.bytes)),
      damage_(stream()),
      tally_(stream()),
      checksum_(stream()) {
  if (gemm_.ways() == 0) {
    throw sdk::JobError(return_code::no_supported_precision, "cuBLASLt has no kernel for " + format.name);
  }
  // The first call loads the kernel.
  gemm_.time(1);
}

std::optional<Fault> BurnLoad::prepare(BurnData data, std::uint64_t seed) {
  data_ = data;
  seed_ = seed;
  if (data == BurnData::exact) {
    // Tensor cores may cut off the last of FP32's 24 bits.
    problem_.draw(seed, reach_within(23, shape.k));
    problem_.write_inputs(gemm_.a().data(), gemm_.b().data(), input_);
    problem_.write_answer(answer_.data(), output_);
    return std::nullopt;
  }
  gemm_.draw(seed);
  gemm_.launch();
  gemm_.launch_spot_check(tally_.get());
  copy_and_wait(answer_.data(), gemm_.d().data(), answer_.bytes(), stream());
  fill_bytes(gemm_.d(), 0xFF, stream());
  const Tally tally = tally_.take();
  if (tally.wrong == 0) return std::nullopt;
  const std::size_t row = tally.first_wrong % side;
  const std::size_t column = tally.first_wrong / side;
  return Fault{.message = fmt::format("a product is far from its FP64 value, first at row {}, column {}", row, column),
               .count = tally.wrong,
               .detail = {{"test", "random"}, {"row", row}, {"column", column}}};
}

std::uint64_t BurnLoad::digest() {
  launch_checksum(answer_.data(), answer_.bytes(), checksum_.get(), stream());
  return checksum_.take();
}

BurnBatch BurnLoad::run(std::int64_t products, bool plants) {
  const bool is_exact = data_ == BurnData::exact;
  const BitPlace plant = place_to_plant(seed_ + (is_exact ? 0 : side / 2 + 1), elements, output_.bits());
  const Seconds time = blas_.timer.time_unheld([&] {
    for (std::int64_t i = 0; i < products; ++i) {
      gemm_.launch();
      if (plants && i == 0) launch_flip(gemm_.d().data(), output_.bytes, plant, stream());
      // Which zero a library gives for a sum that cancels is its own affair.
      launch_compare(gemm_.d().data(), answer_.data(), output_, elements, is_exact ? Zeros::alike : Zeros::differ,
                     damage_.get(), stream());
    }
  });
  const Damage damage = damage_.take();
  if (damage.values == 0) return {.time = time};

  const auto [index, bit] = damage.first();
  const bool is_planted = plants && damage.is_only(plant);
  const char* what = is_exact ? "an exact product came out wrong" : "a product differs from its first try, or is NaN";
  if (is_exact && !is_planted && !problem_.answer_is_right()) what = "the integer units made a wrong product";
  return {.time = time,
          .fault = Fault{
              .message = fmt::format("{}, first in bit {} at row {}, column {}", what, bit, index % side, index / side),
              .count = damage.values,
              .detail = {{"test", is_exact ? "exact" : "random"},
                         {"row", index % side},
                         {"column", index / side},
                         {"bit", bit}},
              .is_planted = is_planted}};
}

}  // namespace gpuvet::gpu
