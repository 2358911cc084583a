#include "workers/host/kernels.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <array>
#include <bit>
#include <cstring>

// Vectors are passed by reference throughout, since code built for different instructions passes them by value
// in different ways.

namespace gpuvet::host {
namespace {

constexpr std::size_t line_elements = 64 / sizeof(double);

struct Baseline {
  using Reals = double __attribute__((vector_size(16)));
  using Bits = std::uint64_t __attribute__((vector_size(16)));
#if defined(__x86_64__)
  static void stream(double* to, const Reals& values) { _mm_stream_pd(to, values); }
  static void fence() { _mm_sfence(); }
#else
  // Arm's server cores notice a run of whole lines being written, and bypass the cache by themselves.
  static void stream(double* to, const Reals& values) { std::memcpy(to, &values, sizeof values); }
  static void fence() {}
#endif
};

template <class Value>
void load(Value& value, const double* from) {
  std::memcpy(&value, from, sizeof value);
}

/// Element by element, `formula` takes the values in `from` and turns the first into the result.
template <class Isa, bool streaming, std::size_t inputs, class Formula>
void transform(double* to, std::array<const double*, inputs> from, std::size_t count, Formula formula) {
  using Reals = typename Isa::Reals;
  const auto evaluate = [&]<class Value>(Value& result, std::size_t index) {
    Value second{};
    Value third{};
    load(result, from[0] + index);
    if constexpr (inputs > 1) load(second, from[1] + index);
    if constexpr (inputs > 2) load(third, from[2] + index);
    formula(result, second, third);
  };
  std::size_t index = 0;
  for (; index + line_elements <= count; index += line_elements) {
    for (std::size_t lane = 0; lane < line_elements; lane += sizeof(Reals) / sizeof(double)) {
      Reals result;
      evaluate(result, index + lane);
      if constexpr (streaming) {
        Isa::stream(to + index + lane, result);
      } else {
        std::memcpy(to + index + lane, &result, sizeof result);
      }
    }
  }
  for (; index < count; ++index) {
    double result = 0;
    evaluate(result, index);
    to[index] = result;
  }
  if constexpr (streaming) Baseline::fence();
}

template <class Isa>
std::uint64_t sum_bits(const double* from, std::size_t count) {
  using Bits = typename Isa::Bits;
  constexpr std::size_t lanes = sizeof(Bits) / sizeof(double);
  Bits sums{};
  std::size_t index = 0;
  for (; index + line_elements <= count; index += line_elements) {
    for (std::size_t lane = 0; lane < line_elements; lane += lanes) {
      Bits bits;
      load(bits, from + index + lane);
      sums += bits;
    }
  }
  std::uint64_t sum = 0;
  for (std::size_t lane = 0; lane < lanes; ++lane) sum += sums[lane];
  for (; index < count; ++index) sum += std::bit_cast<std::uint64_t>(from[index]);
  return sum;
}

template <class Isa>
std::uint64_t run_with(Kernel kernel, const Arrays& arrays) {
  const auto [a, b, c, count] = arrays;
  switch (kernel) {
    case Kernel::copy:
      transform<Isa, true, 1>(c, {a}, count, [](auto&, auto&, auto&) {});
      break;
    case Kernel::scale:
      transform<Isa, true, 1>(b, {c}, count, [](auto& x, auto&, auto&) { x *= stream_scalar; });
      break;
    case Kernel::add:
      transform<Isa, true, 2>(c, {a, b}, count, [](auto& x, auto& y, auto&) { x += y; });
      break;
    case Kernel::triad:
      transform<Isa, true, 2>(a, {b, c}, count, [](auto& x, auto& y, auto&) { x += stream_scalar * y; });
      break;
    case Kernel::read:
      return sum_bits<Isa>(a, count);
    case Kernel::update_3_1:
      transform<Isa, false, 3>(c, {a, b, c}, count, [](auto& x, auto& y, auto& z) { x += y - z; });
      break;
    case Kernel::update_2_1:
      transform<Isa, false, 2>(c, {a, c}, count, [](auto& x, auto& y, auto&) { x -= y; });
      break;
    case Kernel::update_1_1:
      transform<Isa, false, 1>(c, {c}, count, [](auto& x, auto&, auto&) { x = -x; });
      break;
  }
  return 0;
}

#if defined(__x86_64__)
struct Avx {
  using Reals = double __attribute__((vector_size(32)));
  using Bits = std::uint64_t __attribute__((vector_size(32)));
  [[gnu::target("avx")]] static void stream(double* to, const Reals& values) { _mm256_stream_pd(to, values); }
};

struct Avx512 {
  using Reals = double __attribute__((vector_size(64)));
  using Bits = std::uint64_t __attribute__((vector_size(64)));
  [[gnu::target("avx512f")]] static void stream(double* to, const Reals& values) { _mm512_stream_pd(to, values); }
};

// `flatten` draws the templates into these functions, where they are compiled for the wider instructions.
[[gnu::target("avx"), gnu::flatten]] std::uint64_t run_avx(Kernel kernel, const Arrays& arrays) {
  return run_with<Avx>(kernel, arrays);
}
[[gnu::target("avx512f"), gnu::flatten]] std::uint64_t run_avx512(Kernel kernel, const Arrays& arrays) {
  return run_with<Avx512>(kernel, arrays);
}
#endif

}  // namespace

int arrays_moved(Kernel kernel) {
  switch (kernel) {
    case Kernel::read:
      return 1;
    case Kernel::copy:
    case Kernel::scale:
    case Kernel::update_1_1:
      return 2;
    case Kernel::add:
    case Kernel::triad:
    case Kernel::update_2_1:
      return 3;
    case Kernel::update_3_1:
      break;
  }
  return 4;
}

std::vector<Instructions> supported_instructions() {
  std::vector<Instructions> supported{Instructions::baseline};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx")) supported.push_back(Instructions::avx);
  if (__builtin_cpu_supports("avx512f")) supported.push_back(Instructions::avx512);
#endif
  return supported;
}

std::uint64_t run_kernel([[maybe_unused]] Instructions instructions, Kernel kernel, const Arrays& arrays) {
#if defined(__x86_64__)
  if (instructions == Instructions::avx512) return run_avx512(kernel, arrays);
  if (instructions == Instructions::avx) return run_avx(kernel, arrays);
#endif
  return run_with<Baseline>(kernel, arrays);
}

}  // namespace gpuvet::host
