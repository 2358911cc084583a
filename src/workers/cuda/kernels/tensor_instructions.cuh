#pragma once

#include <cstdint>

// The PTX behind tensor.cu. On a GPU that lacks an instruction its wrapper traps; the host never chooses it there.

namespace gpuvet::gpu {

#define GPUVET_TILE(d) "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
#define GPUVET_4_TILES(d, i) GPUVET_TILE(d[i]), GPUVET_TILE(d[i + 1]), GPUVET_TILE(d[i + 2]), GPUVET_TILE(d[i + 3])
#define GPUVET_16_TILES(d) GPUVET_4_TILES(d, 0), GPUVET_4_TILES(d, 4), GPUVET_4_TILES(d, 8), GPUVET_4_TILES(d, 12)

__device__ inline void mma_m16n8k8(float (&d)[4], std::uint32_t a0, std::uint32_t a1, std::uint32_t b) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
               : GPUVET_TILE(d)
               : "r"(a0), "r"(a1), "r"(b));
}

__device__ inline void mma_m16n8k16(float (&d)[4], const std::uint32_t (&a)[4], const std::uint32_t (&b)[2]) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : GPUVET_TILE(d)
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
  __trap();
#endif
}

/// Unswizzled 8 x 8 blocks of 128 bytes: the next in depth follows directly, the next 8 columns after two.
__device__ inline std::uint64_t wgmma_descriptor(const void* shared) {
  constexpr std::uint64_t next_in_depth = 128 / 16;
  constexpr std::uint64_t next_columns = 256 / 16;
  return (__cvta_generic_to_shared(shared) & 0x3FFFF) / 16 | next_in_depth << 16 | next_columns << 32;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define GPUVET_HOPPER_ASM(...) asm volatile(__VA_ARGS__)
#else
#define GPUVET_HOPPER_ASM(...) __trap()
#endif

/// Makes this thread's stores to shared memory visible to the tensor cores.
__device__ inline void publish_shared_memory() { GPUVET_HOPPER_ASM("fence.proxy.async.shared::cta;" :: : "memory"); }

__device__ inline void wgmma_begin(float (&d)[16][4]) {
  GPUVET_HOPPER_ASM("wgmma.fence.sync.aligned;" : GPUVET_16_TILES(d)::"memory");
}

__device__ inline void wgmma_m64n128k16(float (&d)[16][4], const std::uint32_t (&a)[4], std::uint64_t b) {
  GPUVET_HOPPER_ASM(
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "
      "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
      "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,"
      "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,"
      "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, {%64,%65,%66,%67}, %68, 1, 1, 1, "
      "0;" : GPUVET_16_TILES(d) : "r"(a[0]),
      "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

__device__ inline void wgmma_finish(float (&d)[16][4]) {
  GPUVET_HOPPER_ASM("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : GPUVET_16_TILES(d)::"memory");
}

#undef GPUVET_HOPPER_ASM
#undef GPUVET_16_TILES
#undef GPUVET_4_TILES
#undef GPUVET_TILE

}  // namespace gpuvet::gpu
