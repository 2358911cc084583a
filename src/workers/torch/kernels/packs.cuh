#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "workers/torch/kernels/fused.hpp"

namespace gpuvet::ml::kernels {

struct alignas(16) Floats {
  float values[pack];
};

/// Neighbouring values as they lie in memory. They are held as words, or each 16-bit value would take a whole register.
template <class T>
struct alignas(16) Packed {
  static constexpr int word_count = pack * sizeof(T) / sizeof(unsigned);
  unsigned words[word_count];

  __device__ float operator[](int i) const {
    if constexpr (std::is_same_v<T, float>) {
      return __uint_as_float(words[i]);
    } else if constexpr (std::is_same_v<T, __half>) {
      return __half2float(__ushort_as_half(static_cast<unsigned short>(words[i / 2] >> (i % 2 * 16))));
    } else {
      return __uint_as_float(i % 2 == 0 ? words[i / 2] << 16U : words[i / 2] & 0xffff0000U);
    }
  }

  __device__ Floats floats() const {
    Floats all;
#pragma unroll
    for (int i = 0; i < pack; ++i) all.values[i] = (*this)[i];
    return all;
  }
};

/// By 16-byte accesses. `index` counts packs.
template <class T>
__device__ Packed<T> fetch(const void* data, std::int64_t index) {
  Packed<T> packed;
#pragma unroll
  for (int word = 0; word < packed.word_count; word += 4) {
    const uint4 part = static_cast<const uint4*>(data)[(index * (packed.word_count / 4)) + (word / 4)];
    packed.words[word] = part.x;
    packed.words[word + 1] = part.y;
    packed.words[word + 2] = part.z;
    packed.words[word + 3] = part.w;
  }
  return packed;
}

template <class T>
__device__ Floats load(const void* data, std::int64_t index) {
  return fetch<T>(data, index).floats();
}

template <class T>
__device__ unsigned word_of(const Floats& floats, int word) {
  if constexpr (std::is_same_v<T, float>) {
    return __float_as_uint(floats.values[word]);
  } else {
    const float2 pair{floats.values[2 * word], floats.values[(2 * word) + 1]};
    unsigned bits = 0;
    if constexpr (std::is_same_v<T, __half>) {
      const __half2_raw rounded = __float22half2_rn(pair);
      memcpy(&bits, &rounded, sizeof(bits));
    } else {
      const __nv_bfloat162_raw rounded = __float22bfloat162_rn(pair);
      memcpy(&bits, &rounded, sizeof(bits));
    }
    return bits;
  }
}

template <class T>
__device__ void store(void* data, std::int64_t index, const Floats& floats) {
  constexpr int words = Packed<T>::word_count;
#pragma unroll
  for (int word = 0; word < words; word += 4) {
    static_cast<uint4*>(data)[(index * (words / 4)) + (word / 4)] = {
        word_of<T>(floats, word), word_of<T>(floats, word + 1), word_of<T>(floats, word + 2),
        word_of<T>(floats, word + 3)};
  }
}

/// For the vectors that a thread reads once. An absent one is zero.
inline __device__ Floats load_any(Array array, std::int64_t index) {
  if (array.data == nullptr) return {};
  if (array.type == Type::f16) return load<__half>(array.data, index);
  return array.type == Type::bf16 ? load<__nv_bfloat16>(array.data, index) : load<float>(array.data, index);
}

inline __device__ void store_one(Array array, int index, float value) {
  if (array.data == nullptr) return;
  if (array.type == Type::f32) static_cast<float*>(array.data)[index] = value;
  if (array.type == Type::f16) static_cast<__half*>(array.data)[index] = __half(value);
  if (array.type == Type::bf16) static_cast<__nv_bfloat16*>(array.data)[index] = __nv_bfloat16(value);
}

/// Calls `use` with a value of the type.
template <class Use>
void with_type(Type type, const Use& use) {
  if (type == Type::f32) use(float{});
  if (type == Type::f16) use(__half{});
  if (type == Type::bf16) use(__nv_bfloat16{});
}

/// With a value of each type. The branch has that of the rest, or any where the rest is float.
template <class Use>
void with_types(Array rest, Array branch, const Use& use) {
  if (rest.type == Type::f32 && branch.data != nullptr) {
    with_type(branch.type, [&](auto value) { use(float{}, value); });
  } else {
    with_type(rest.type, [&](auto value) { use(value, value); });
  }
}

inline unsigned ceil_div(std::int64_t count, std::int64_t each) {
  return static_cast<unsigned>((count + each - 1) / each);
}

}  // namespace gpuvet::ml::kernels
