#pragma once

#include "workers/gpu/kernels/damage.hpp"
#include "workers/gpu/kernels/number_format.hpp"

namespace gpuvet::gpu {

/// The sides and the depth of an integer product are multiples of this.
inline constexpr std::size_t integer_product_step = 128;

/// The sequence of small_integer, in `format`.
void launch_fill_integers(void* values, NumberFormat format, std::size_t count, std::uint64_t seed, unsigned reach,
                          cudaStream_t stream);

/// `lines` of `depth` values from NumberFormat::from_random, each line with a scale of its own.
void launch_fill_full_range(void* values, NumberFormat format, std::size_t lines, std::size_t depth, std::uint64_t seed,
                            cudaStream_t stream);

/// On the integer units alone. A and B are `side` lines of `depth`; the product is column-major.
void launch_integer_product(const std::int8_t* a, const std::int8_t* b, std::int32_t* product, std::size_t side,
                            std::size_t depth, cudaStream_t stream);

void launch_encode(void* values, NumberFormat format, const std::int32_t* integers, std::size_t count,
                   cudaStream_t stream);

/// Whether -0 is taken for +0.
enum class Zeros { differ, alike };

/// Compares bit for bit, in a format of 4 or 8 bytes. Infinity and NaN are wrong even where they are expected. It then
/// spoils `values`, so that a result which is never written cannot pass on the strength of the one before.
void launch_compare(void* values, const void* expected, NumberFormat format, std::size_t count, Zeros zeros,
                    Damage* damage, cudaStream_t stream);

}  // namespace gpuvet::gpu
