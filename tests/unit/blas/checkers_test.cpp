#include <cuda_fp16.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <set>

#include "unit/gpu/on_gpu.hpp"
#include "workers/blas/format.hpp"

namespace gpuvet::gpu {
namespace {

using Bytes = std::vector<std::uint8_t>;

// The sides are no multiples of the checker's tiles, of which there are 2 x 3 in each matrix.
constexpr std::size_t rows = 70;
constexpr std::size_t columns = 130;
constexpr std::size_t depth = 40;
constexpr std::size_t batch = 2;
constexpr std::size_t tiles = 12;

template <class T>
T load(const Bytes& bytes, std::size_t i) {
  T value{};
  std::memcpy(&value, &bytes.at(i * sizeof(T)), sizeof(T));
  return value;
}

/// From the definition of a finite binary floating-point number, and so independent of CUDA's conversions.
double small_float(unsigned bits, unsigned exponent_bits, unsigned fraction_bits) {
  const auto exponent = static_cast<int>((bits >> fraction_bits) % (1U << exponent_bits));
  const double fraction = static_cast<double>(bits % (1U << fraction_bits)) / (1U << fraction_bits);
  const int bias = static_cast<int>(1U << (exponent_bits - 1)) - 1;
  const double size = exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
  return (bits >> (exponent_bits + fraction_bits)) % 2 == 0 ? size : -size;
}

double decoded(const Bytes& bytes, Element type, std::size_t i) {
  if (type == Element::f64) return load<double>(bytes, i);
  if (type == Element::f32) return load<float>(bytes, i);
  if (type == Element::f16) return small_float(load<std::uint16_t>(bytes, i), 5, 10);
  if (type == Element::bf16) return small_float(load<std::uint16_t>(bytes, i), 8, 7);
  if (type == Element::e4m3) return small_float(bytes.at(i), 4, 3);
  if (type == Element::e5m2) return small_float(bytes.at(i), 5, 2);
  if (type == Element::e2m1) return small_float(i % 2 == 0 ? bytes.at(i / 2) % 16U : bytes.at(i / 2) / 16U, 2, 1);
  return load<std::int8_t>(bytes, i);
}

Bytes encoded(const std::vector<double>& values, Element type) {
  Bytes bytes;
  const auto append = [&](auto value) {
    for (const auto byte : std::bit_cast<std::array<std::uint8_t, sizeof(value)>>(value)) bytes.push_back(byte);
  };
  for (const double value : values) {
    const auto single = static_cast<float>(value);
    if (type == Element::f64) append(value);
    if (type == Element::f32) append(single);
    if (type == Element::f16) append(static_cast<__half_raw>(__float2half(single)).x);
    if (type == Element::bf16) append(static_cast<std::uint16_t>((std::bit_cast<unsigned>(single) + 0x8000U) >> 16U));
    if (type == Element::i8) append(static_cast<std::int8_t>(value));
    if (type == Element::i32) append(static_cast<std::int32_t>(value));
  }
  return bytes;
}

/// Random data on the GPU, and its values on the host.
struct Input {
  Input(Element type, std::size_t lines, bool depth_contiguous, cudaStream_t stream)
      : buffer(Buffer::on_device(bytes_of(type, batch * lines * depth))),
        operand{.data = buffer.data(), .type = type, .lines = lines, .depth_contiguous = depth_contiguous} {
    launch_fill_random(buffer.data(), type, batch * lines * depth, lines, stream);
    check_launch();
    const auto bytes = download<std::uint8_t>(buffer, stream);
    for (std::size_t i = 0; i < batch * lines * depth; ++i) values.push_back(decoded(bytes, type, i));
  }

  double at(std::size_t matrix, std::size_t line, std::size_t k) const {
    const std::size_t offset = operand.depth_contiguous ? (line * depth) + k : (k * operand.lines) + line;
    return values[(matrix * operand.lines * depth) + offset];
  }

  Buffer buffer;
  Operand operand;
  std::vector<double> values;
};

/// The product, and the same with each element off by three times the tolerance, or by one where it must be exact.
struct Answers {
  std::vector<double> right;
  std::vector<double> wrong;
};

Answers answers_for(const GemmFormat& format, const Input& a, const Input& b) {
  Answers answers;
  for (std::size_t i = 0; i < batch * columns * rows; ++i) {
    const std::size_t matrix = i / rows / columns;
    double sum = 0;
    double squares = 0;
    for (std::size_t k = 0; k < depth; ++k) {
      const double term = a.at(matrix, i % rows, k) * b.at(matrix, i / rows % columns, k);
      sum += term;
      squares += term * term;
    }
    if (format.d == Element::i8) sum = std::clamp(sum, -128.0, 127.0);
    const double error = format.is_integer() ? 1 : 3 * format.tolerance * std::sqrt(squares);
    answers.right.push_back(sum);
    answers.wrong.push_back(sum > 0 ? sum - error : sum + error);
  }
  return answers;
}

class GemmCheckOnGpu : public OnGpu {
 protected:
  void expect_faults_found(const GemmFormat& format, bool a_depth_contiguous) const {
    const Input a(format.a, rows, a_depth_contiguous, stream());
    const Input b(format.b, columns, !a_depth_contiguous, stream());
    const auto checked = [&](const std::vector<double>& values) {
      const Buffer d = upload<std::uint8_t>(encoded(values, format.d), stream());
      const Product product{a.operand, b.operand, depth, batch, d.data(), format.d, format.tolerance};
      return result_of<Tally>(stream(), [&](Tally* tally) { launch_spot_check(product, 9, tally, stream()); });
    };
    const Answers answers = answers_for(format, a, b);
    EXPECT_EQ(checked(answers.right).wrong, 0U);

    // Only some elements are looked at, and a product that is wrong throughout tells us one of them.
    const Tally throughout = checked(answers.wrong);
    ASSERT_EQ(throughout.wrong, tiles);
    const std::size_t sampled = throughout.first_wrong;
    auto values = answers.right;
    values.at(sampled) = answers.wrong.at(sampled);
    expect_only_wrong(checked(values), sampled);
    if (format.is_integer()) return;
    for (const double value : {std::numeric_limits<double>::quiet_NaN(), std::numeric_limits<double>::infinity()}) {
      values.at(sampled) = value;
      expect_only_wrong(checked(values), sampled);
    }
  }

  unsigned long long checksum(const Buffer& buffer) const {
    return result_of<unsigned long long>(
        stream(), [&](unsigned long long* sum) { launch_checksum(buffer.data(), buffer.bytes(), sum, stream()); });
  }
};

TEST_F(GemmCheckOnGpu, OneWrongElementIsFoundInEveryFormatAndLayout) {
  for (const auto& formats : {precision_formats(), input_type_formats()}) {
    for (const GemmFormat& format : formats) {
      for (const bool a_depth_contiguous : {true, false}) {
        SCOPED_TRACE(format.name + (a_depth_contiguous ? ", A contiguous in depth" : ", B contiguous in depth"));
        expect_faults_found(format, a_depth_contiguous);
      }
    }
  }
}

TEST_F(GemmCheckOnGpu, RandomInputsVaryAndHaveBothSigns) {
  for (const GemmFormat& format : input_type_formats()) {
    const Input input(format.a, rows, true, stream());
    const std::set<double> distinct(input.values.begin(), input.values.end());
    // All that FP4 has.
    EXPECT_GE(distinct.size(), 15U) << format.name;
    EXPECT_LT(*distinct.begin(), -0.9) << format.name;
    EXPECT_GT(*distinct.rbegin(), 0.9) << format.name;
  }
}

TEST_F(GemmCheckOnGpu, OneFlippedBitChangesTheChecksumOfAnySize) {
  for (const std::size_t bytes : std::array<std::size_t, 5>{1, 8, 13, 100'003, 20'000'005}) {
    const Buffer buffer = Buffer::on_device(bytes);
    launch_fill_random(buffer.data(), Element::i8, bytes, 3, stream());
    const auto intact = checksum(buffer);
    for (const std::size_t byte : {std::size_t{0}, bytes / 2, bytes * 9 / 10, bytes - 1}) {
      SCOPED_TRACE(testing::Message() << "byte " << byte << " of " << bytes);
      flip_bit(buffer, byte, byte % 8);
      EXPECT_NE(checksum(buffer), intact);
      flip_bit(buffer, byte, byte % 8);
      EXPECT_EQ(checksum(buffer), intact);
    }
  }
}

TEST_F(GemmCheckOnGpu, SwappedWordsChangeTheChecksum) {
  const std::vector<std::uint64_t> words{1, 2, 3};
  const std::vector<std::uint64_t> swapped{2, 1, 3};
  EXPECT_NE(checksum(upload<std::uint64_t>(words, stream())), checksum(upload<std::uint64_t>(swapped, stream())));
}

}  // namespace
}  // namespace gpuvet::gpu
