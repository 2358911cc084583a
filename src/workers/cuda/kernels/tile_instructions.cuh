#pragma once

#include <type_traits>

#include "workers/cuda/kernels/tensor_instructions.cuh"
#include "workers/cuda/kernels/tile.hpp"

// The PTX behind tile.cu. Every form takes a slice of 32 bytes in depth, whatever the size of an element. A thread
// has words 0 and 2 of `a` from one row, and words 1 and 3 from the row 8 below it.

namespace gpuvet::gpu {

template <Operands In>
using SumOf = std::conditional_t<In == Operands::f64, double, std::conditional_t<In == Operands::i8, int, float>>;

__device__ inline double as_double(std::uint32_t low, std::uint32_t high) { return __hiloint2double(high, low); }

#define GPUVET_FOUR(c, d) c(d[0]), c(d[1]), c(d[2]), c(d[3])
#define GPUVET_MMA(form, c)                                                                      \
  asm volatile("mma.sync.aligned." form " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : GPUVET_FOUR(c, d)                                                               \
               : GPUVET_FOUR("r", a), "r"(b[0]), "r"(b[1]))

template <Operands In>
__device__ void mma8(SumOf<In> (&d)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]) {
  if constexpr (In == Operands::f16) {
    mma_m16n8k8(d, a[0], a[1], b[0]);
    mma_m16n8k8(d, a[2], a[3], b[1]);
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
                   : "+r"(d[i % 2 * 2]), "+r"(d[i % 2 * 2 + 1])
                   : "r"(a[i]), "r"(b[i / 2]));
    }
  }
}

template <Operands In>
__device__ void mma(SumOf<In> (&d)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]) {
  if constexpr (In == Operands::tf32) GPUVET_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
  if constexpr (In == Operands::bf16) GPUVET_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  if constexpr (In == Operands::f16) mma_m16n8k16(d, a, b);
  if constexpr (In == Operands::e4m3) GPUVET_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f");
  if constexpr (In == Operands::e5m2) GPUVET_MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32", "+f");
  if constexpr (In == Operands::i8) GPUVET_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
  if constexpr (In == Operands::f64) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                   : "+d"(d[2 * row]), "+d"(d[2 * row + 1])
                   : "d"(as_double(a[row], a[row + 2])), "d"(as_double(b[0], b[1])));
    }
  }
}

#define GPUVET_8_TILES(c)                                                                                       \
  GPUVET_FOUR(c, d[0]), GPUVET_FOUR(c, d[1]), GPUVET_FOUR(c, d[2]), GPUVET_FOUR(c, d[3]), GPUVET_FOUR(c, d[4]), \
      GPUVET_FOUR(c, d[5]), GPUVET_FOUR(c, d[6]), GPUVET_FOUR(c, d[7])
// One statement from the fence to the wait, so that the compiler cannot touch a register while it is in use.
#define GPUVET_WGMMA(form, c, options)                                                                              \
  asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned." form                                       \
               " {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"                                           \
               "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, {%32,%33,%34,%35}, %36, " options \
               "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"                                \
               : GPUVET_8_TILES(c)                                                                                  \
               : GPUVET_FOUR("r", a), "l"(b)                                                                        \
               : "memory")

template <Operands In>
__device__ void wgmma(SumOf<In> (&d)[8][4], const std::uint32_t (&a)[4], std::uint64_t b) {
  if constexpr (In == Operands::tf32) GPUVET_WGMMA("m64n64k8.f32.tf32.tf32", "+f", "1, 1, 1");
  if constexpr (In == Operands::bf16) GPUVET_WGMMA("m64n64k16.f32.bf16.bf16", "+f", "1, 1, 1, 0");
  if constexpr (In == Operands::f16) GPUVET_WGMMA("m64n64k16.f32.f16.f16", "+f", "1, 1, 1, 0");
  if constexpr (In == Operands::e4m3) GPUVET_WGMMA("m64n64k32.f32.e4m3.e4m3", "+f", "1, 1, 1");
  if constexpr (In == Operands::e5m2) GPUVET_WGMMA("m64n64k32.f32.e5m2.e5m2", "+f", "1, 1, 1");
  if constexpr (In == Operands::i8) GPUVET_WGMMA("m64n64k32.s32.s8.s8", "+r", "1");
}

#undef GPUVET_WGMMA
#undef GPUVET_8_TILES
#undef GPUVET_MMA
#undef GPUVET_FOUR

}  // namespace gpuvet::gpu
