#include "workers/host/streams.hpp"

#include <bit>
#include <utility>

namespace gpuvet::host {
namespace {

/// Odd, so never zero, and of 44 bits, which leaves a double room for a factor of 9 bits.
double series(const SeededBits& bits, std::size_t index) {
  return static_cast<double>(static_cast<std::int64_t>((bits[index] >> 20U) | 1U));
}

/// From one array to the next. It staggers them by five cache lines within a page, because a CPU mistakes a load for
/// dependent on a store to the same place in another page.
std::size_t stride_for(std::size_t count) {
  constexpr std::size_t page = 4096 / sizeof(double);
  constexpr std::size_t stagger = std::size_t{5} * 64 / sizeof(double);
  return ((count + page - 1) / page * page) + stagger;
}

}  // namespace

Streams::Streams(const Topology& topology, const StreamsLayout& layout, std::uint64_t seed)
    : team_(topology, layout.cpus), elements_(layout.elements), bits_(seed), parts_(team_.size()) {
  // Mapping waits for other threads' page faults, so all of it comes before any of those.
  for (std::size_t member = 0; member < team_.size(); ++member) {
    const Share share = team_.share(member, elements_);
    const std::size_t stride = stride_for(share.size());
    Part& part = parts_[member];
    part.first = share.begin;
    part.buffer = Buffer((layout.read_only ? 1 : 3) * stride * sizeof(double));
    part.buffer.place(topology, layout.memory_nodes, team_.cpu(member));
    double* const a = part.buffer.as<double>().data();
    part.arrays = layout.read_only ? Arrays{.a = a, .count = share.size()}
                                   : Arrays{.a = a, .b = a + stride, .c = a + (2 * stride), .count = share.size()};
  }
  team_.run([this](std::size_t member) {
    const auto [a, b, c, count] = parts_[member].arrays;
    for (std::size_t index = 0; index < count; ++index) {
      const double value = series(bits_, parts_[member].first + index);
      a[index] = a_factor_ * value;
      if (b == nullptr) continue;
      b[index] = b_factor_ * value;
      c[index] = c_factor_ * value;
    }
  });
}

Streams::~Streams() {
  // One thread would take longer to free gigabytes of small pages than all took to measure them.
  team_.run([this](std::size_t member) { parts_[member].buffer = {}; });
}

double Streams::bytes_moved(Kernel kernel) const {
  return static_cast<double>(elements_ * sizeof(double)) * arrays_moved(kernel);
}

Seconds Streams::run(Kernel kernel, std::int64_t passes) {
  for (std::int64_t pass = 0; pass < passes; ++pass) advance_factors(kernel);
  return team_.run([&](std::size_t member) {
    Part& part = parts_[member];
    for (std::int64_t pass = 0; pass < passes; ++pass) part.read_sum += run_kernel(instructions_, kernel, part.arrays);
  });
}

// Worked out apart from the kernels, so that a fault in them is not repeated here.
void Streams::advance_factors(Kernel kernel) {
  switch (kernel) {
    case Kernel::copy:
      c_factor_ = a_factor_;
      break;
    case Kernel::scale:
      b_factor_ = stream_scalar * c_factor_;
      break;
    case Kernel::add:
      c_factor_ = a_factor_ + b_factor_;
      break;
    case Kernel::triad:
      a_factor_ = b_factor_ + (stream_scalar * c_factor_);
      break;
    case Kernel::read:
      ++read_passes_;
      break;
    case Kernel::update_3_1:
      c_factor_ = a_factor_ + b_factor_ - c_factor_;
      break;
    case Kernel::update_2_1:
      c_factor_ = a_factor_ - c_factor_;
      break;
    case Kernel::update_1_1:
      c_factor_ = -c_factor_;
      break;
  }
}

std::uint64_t Streams::count_wrong(Kernel kernel) {
  std::atomic<std::uint64_t> wrong = 0;
  team_.run([&](std::size_t member) { wrong += count_wrong_in(parts_[member], kernel); });
  if (kernel == Kernel::read) read_passes_ = 0;
  return wrong;
}

std::uint64_t Streams::count_wrong_in(Part& part, Kernel kernel) const {
  const Arrays& arrays = part.arrays;
  if (kernel == Kernel::read) {
    std::uint64_t sum = 0;
    for (std::size_t index = 0; index < arrays.count; ++index) {
      sum += std::bit_cast<std::uint64_t>(a_factor_ * series(bits_, part.first + index));
    }
    return std::exchange(part.read_sum, 0) == sum * read_passes_ ? 0 : 1;
  }
  std::pair output{arrays.c, c_factor_};
  if (kernel == Kernel::scale) output = {arrays.b, b_factor_};
  if (kernel == Kernel::triad) output = {arrays.a, a_factor_};
  const auto [values, factor] = output;
  std::uint64_t wrong = 0;
  for (std::size_t index = 0; index < arrays.count; ++index) {
    if (values[index] != factor * series(bits_, part.first + index)) ++wrong;
  }
  return wrong;
}

}  // namespace gpuvet::host
