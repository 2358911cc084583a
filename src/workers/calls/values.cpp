#include "workers/calls/values.hpp"

#include <algorithm>

#include "workers/gpu/kernels/random.hpp"
#include "workers/sdk/half.hpp"

namespace gpuvet::calls {

std::vector<float> random_values(Storage storage, std::size_t count, std::uint64_t seed, std::uint64_t which) {
  const std::uint64_t own_seed = gpu::random_word(seed, which);
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = static_cast<float>(gpu::random_real(own_seed, i));
    values[i] = storage == Storage::f16 ? sdk::from_half(sdk::to_half(value)) : value;
  }
  return values;
}

DeviceValues::DeviceValues(Storage storage, std::size_t count, const gpu::Stream& stream)
    : storage_(storage),
      count_(count),
      stream_(stream.get()),
      buffer_(gpu::Buffer::on_device(count * (storage == Storage::f16 ? 2 : 4))) {
  // Untouched, it costs nothing, and it is refused if there is no room for the copies of a call's three operands.
  gpu::Buffer::pageable(3 * count * sizeof(float));
  clear();
}

void DeviceValues::write(std::span<const float> values) const {
  if (storage_ == Storage::f32) {
    gpu::copy_and_wait(data(), values.data(), values.size_bytes(), stream_);
    return;
  }
  std::vector<std::uint16_t> halves(values.size());
  std::ranges::transform(values, halves.begin(), sdk::to_half);
  gpu::copy_and_wait(data(), halves.data(), std::span(halves).size_bytes(), stream_);
}

std::vector<float> DeviceValues::draw(std::uint64_t seed, std::uint64_t which) const {
  std::vector<float> values = random_values(storage_, count_, seed, which);
  write(values);
  return values;
}

void DeviceValues::clear() const { gpu::fill_bytes(buffer_, 0xFF, stream_); }

std::vector<float> DeviceValues::read() const {
  if (storage_ == Storage::f32) return gpu::download<float>(buffer_, stream_);
  std::vector<float> values(count_);
  std::ranges::transform(gpu::download<std::uint16_t>(buffer_, stream_), values.begin(), sdk::from_half);
  return values;
}

}  // namespace gpuvet::calls
