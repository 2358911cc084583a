#include "workers/calls/audit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "workers/gpu/kernels/random.hpp"

namespace gpuvet::calls {

double allowed_error(double share, std::size_t terms) {
  const auto count = static_cast<double>(terms);
  // The root mean square of a product of two uniform values is 1/3.
  const double typical = std::sqrt(count) / 3;
  // Tensor cores truncate their running sums, which costs a long sum up to a last bit for each term. FP16 sums round,
  // so their error grows only with the root.
  const double growth = share < short_sum_error ? 1 : std::max(1.0, std::sqrt(count / 16384));
  return ((share * growth) + (count * 0x1p-23)) * typical;
}

std::string Audit::describe() const {
  if (wrong == 0) return fmt::format("{} of its elements are not finite, or were never written", not_finite);
  return fmt::format("{} of the {} elements compared are wrong; {}", wrong, compared, first_wrong);
}

Audit audit(std::span<const float> output, const Reference& reference, std::uint64_t seed, std::size_t effort) {
  constexpr std::size_t fewest = 64;
  const std::size_t elements = reference.elements;
  const auto finite = std::ranges::count_if(output, [](float value) { return std::isfinite(value); });
  Audit found{.not_finite = elements - std::min(elements, static_cast<std::size_t>(finite))};

  // Even a short sum costs some divisions to find.
  const std::size_t samples = std::min(elements, std::max(fewest, effort / std::max(reference.terms, fewest)));
  for (std::size_t sample = 0; sample < samples; ++sample) {
    const std::size_t first = sample * elements / samples;
    const std::size_t end = (sample + 1) * elements / samples;
    const Expected expected = reference.element(first + (gpu::random_word(seed, sample) % (end - first)));
    const double value = output[expected.offset];
    if (!std::isfinite(value) && found.not_finite > 0) continue;
    ++found.compared;
    const double error = std::abs(value - expected.value);
    found.worst_error = std::max(found.worst_error, error);
    if (error <= reference.allowed_error) continue;
    if (++found.wrong == 1) {
      found.first_wrong =
          fmt::format("element {} is {:.9g} and should be {:.9g}", expected.offset, value, expected.value);
    }
  }
  return found;
}

}  // namespace gpuvet::calls
