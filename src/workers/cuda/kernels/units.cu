#include "workers/cuda/kernels/units.hpp"

#include <array>

#include "workers/cuda/kernels/sm_report.cuh"
#include "workers/gpu/kernels/random.hpp"

namespace gpuvet::gpu {
namespace {

constexpr unsigned threads = 512;
constexpr unsigned steps = 512;
constexpr unsigned shared_passes = 16;

/// Operands from anywhere rarely meet in a sum, so in every other step their exponents are brought near to each other.
struct Draw {
  std::uint64_t seed;
  std::uint64_t index;
  bool near;

  __device__ std::uint64_t wide() { return random_word(seed, index++); }
  __device__ std::uint32_t word() { return static_cast<std::uint32_t>(wide()); }
  __device__ double f64() {
    return __longlong_as_double(near ? (wide() & 0x81FFFFFFFFFFFFFFULL) | 0x3E00000000000000ULL : wide());
  }
  __device__ float f32() { return __uint_as_float(near ? (word() & 0x87FFFFFFU) | 0x38000000U : word()); }
  __device__ std::uint32_t halves() { return near ? (word() & 0x8FFF8FFFU) | 0x30003000U : word(); }
};

#define GPUVET_SPECIAL(name)                            \
  {                                                     \
    float y;                                            \
    asm(name ".approx.f32 %0, %1;" : "=f"(y) : "f"(x)); \
    digest.add(y);                                      \
  }

template <SmUnit Unit>
__device__ void exercise(Draw draw, Digest& digest) {
  if constexpr (Unit == SmUnit::fp64) {
    const double a = draw.f64(), b = draw.f64(), c = draw.f64();
    digest.add(__fma_rn(a, b, c));
    digest.add(__dadd_rz(a, b));
    digest.add(__dmul_ru(a, c));
    digest.add(__ll2double_rn(__double_as_longlong(c)));
  } else if constexpr (Unit == SmUnit::fp32) {
    const float a = draw.f32(), b = draw.f32(), c = draw.f32();
    digest.add(__fmaf_rn(a, b, c));
    digest.add(__fadd_rz(a, b));
    digest.add(__fmul_ru(a, c));
    digest.add(fminf(b, c));
    digest.add(__float2int_rn(a * 0x1p24F));
    digest.add(__int2float_rn(__float_as_int(b)));
  } else if constexpr (Unit == SmUnit::fp16) {
    const std::uint32_t a = draw.halves(), b = draw.halves(), c = draw.halves();
    std::uint32_t result;
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    digest.add(result);
    asm("add.rn.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    digest.add(result);
#if __CUDA_ARCH__ >= 800
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    digest.add(result);
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(draw.f32()), "f"(__uint_as_float(a)));
    digest.add(result);
#endif
  } else if constexpr (Unit == SmUnit::integer) {
    const std::uint32_t a = draw.word(), b = draw.word(), c = draw.word();
    digest.add(a * b + c);
    digest.add(__umulhi(a, c));
    digest.add(a + b - c);
    digest.add((a & b) ^ ~c);
    digest.add(__funnelshift_l(a, b, c));
    digest.add(__byte_perm(a, b, c));
    digest.add(__dp4a(a, b, c));
    digest.add(__brev(a) + __popc(b) + __clz(c >> a % 32));
  } else {
    const float x = draw.f32();
    GPUVET_SPECIAL("ex2")
    GPUVET_SPECIAL("lg2")
    GPUVET_SPECIAL("sin")
    GPUVET_SPECIAL("cos")
    GPUVET_SPECIAL("rcp")
    GPUVET_SPECIAL("rsqrt")
    GPUVET_SPECIAL("sqrt")
    GPUVET_SPECIAL("tanh")
  }
}

#undef GPUVET_SPECIAL

template <SmUnit Unit>
__global__ void __launch_bounds__(threads) arithmetic(std::uint64_t seed, SmLaunch launch) {
  Digest digest(launch.plant);
#pragma unroll 1
  for (unsigned step = 0; step < steps; ++step) {
    exercise<Unit>({seed, (step * threads + threadIdx.x) * 4, step % 2 == 0}, digest);
  }
  digest.hand_in(launch.reports);
}

/// Every word holds a pattern and then its inverse. One thread writes it, a second changes it with an atomic, and a
/// third reads it and passes it through the warp.
__global__ void __launch_bounds__(threads) shared_memory(std::uint64_t seed, SmLaunch launch) {
  extern __shared__ std::uint32_t words[];
  const unsigned count = launch.shared_bytes / sizeof words[0] / warp_threads * warp_threads;
  Digest digest(launch.plant);
  for (unsigned pass = 0; pass < shared_passes; ++pass) {
    for (unsigned i = threadIdx.x; i < count; i += threads) {
      words[i] = static_cast<std::uint32_t>(random_word(seed, pass * count + i));
    }
    for (int reading = 0; reading < 2; ++reading) {
      __syncthreads();
      for (unsigned i = threadIdx.x; i < count; i += threads) {
        digest.add(__shfl_xor_sync(whole_warp, words[count - 1 - i], pass + 1));
      }
      __syncthreads();
      for (unsigned i = threadIdx.x; i < count; i += threads) atomicXor(&words[(i + count / 2) % count], ~0U);
    }
    __syncthreads();
  }
  digest.hand_in(launch.reports);
}

}  // namespace

cudaError_t launch_unit_on_each_sm(SmUnit unit, std::uint64_t seed, const SmLaunch& launch, cudaStream_t stream) {
  const std::array kernels{arithmetic<SmUnit::fp64>,    arithmetic<SmUnit::fp32>,    arithmetic<SmUnit::fp16>,
                           arithmetic<SmUnit::integer>, arithmetic<SmUnit::special>, shared_memory};
  return launch_with_shared(kernels.at(static_cast<std::size_t>(unit)), launch.blocks, threads, launch.shared_bytes,
                            stream, seed, launch);
}

}  // namespace gpuvet::gpu
