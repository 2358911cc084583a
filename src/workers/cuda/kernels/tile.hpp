#pragma once

#include <array>

#include "workers/cuda/kernels/sm_report.hpp"
#include "workers/gpu/kernels/number_format.hpp"

namespace gpuvet::gpu {

/// The instruction that multiplies. `mma8` is Turing's narrow form of `mma`, and `wgmma` is Hopper's own, which its
/// libraries use and which alone reaches its FP8 units.
enum class Multiplier { fma, mma8, mma, wgmma };

enum class Operands { f64, f32, tf32, bf16, f16, e4m3, e5m2, i8 };

/// One way in which a GPU can multiply matrices.
struct TileKind {
  const char* name;
  Operands operands;
  Multiplier multiplier;
  /// The first compute capability that has it.
  int since;

  constexpr NumberFormat input() const {
    namespace f = number_format;
    return std::array{f::f64, f::f32, f::f32, f::bf16, f::f16, f::e4m3, f::e5m2, f::i8}.at(
        static_cast<std::size_t>(operands));
  }
  constexpr NumberFormat sum() const {
    if (operands == Operands::f64) return number_format::f64;
    return operands == Operands::i8 ? number_format::i32 : number_format::f32;
  }
  constexpr bool runs_in(int code_version) const {
    return multiplier == Multiplier::wgmma ? code_version == since : code_version >= since;
  }
};

/// Those with the same inputs are neighbours.
inline constexpr std::array<TileKind, 17> tile_kinds{{{"fp64", Operands::f64, Multiplier::fma, 0},
                                                      {"fp64_mma", Operands::f64, Multiplier::mma, 80},
                                                      {"fp32", Operands::f32, Multiplier::fma, 0},
                                                      {"tf32_mma", Operands::tf32, Multiplier::mma, 80},
                                                      {"tf32_wgmma", Operands::tf32, Multiplier::wgmma, 90},
                                                      {"bf16_mma", Operands::bf16, Multiplier::mma, 80},
                                                      {"bf16_wgmma", Operands::bf16, Multiplier::wgmma, 90},
                                                      {"fp16_mma8", Operands::f16, Multiplier::mma8, 75},
                                                      {"fp16_mma", Operands::f16, Multiplier::mma, 80},
                                                      {"fp16_wgmma", Operands::f16, Multiplier::wgmma, 90},
                                                      {"fp8e4m3_mma", Operands::e4m3, Multiplier::mma, 89},
                                                      {"fp8e4m3_wgmma", Operands::e4m3, Multiplier::wgmma, 90},
                                                      {"fp8e5m2_mma", Operands::e5m2, Multiplier::mma, 89},
                                                      {"fp8e5m2_wgmma", Operands::e5m2, Multiplier::wgmma, 90},
                                                      {"int8_mma8", Operands::i8, Multiplier::mma8, 75},
                                                      {"int8_mma", Operands::i8, Multiplier::mma, 80},
                                                      {"int8_wgmma", Operands::i8, Multiplier::wgmma, 90}}};

/// A block makes one square tile of the product, taking this many bytes of depth at a time.
inline constexpr unsigned tile_side = 64;
inline constexpr unsigned stage_bytes = 128;

struct TileInputs {
  /// Lines of `stages` x stage_bytes.
  const void* a;
  const void* b;
  unsigned stages;
};

/// The compute capability that the code for the current GPU was compiled for, which may be below the GPU's own.
cudaError_t tile_code_version(int* version);

/// `kind` is a place in tile_kinds. The column-major product of `side` lines each, in which block i makes the tile at
/// row i % (side / tile_side) and column i / (side / tile_side). Each stage is summed by itself, and the stages outside
/// the tensor cores.
cudaError_t launch_tile_product(std::size_t kind, const TileInputs& inputs, unsigned side, void* product,
                                SmReport* reports, cudaStream_t stream);

/// Every block multiplies the same tile_side lines, and digests its sums after each stage.
cudaError_t launch_tile_on_each_sm(std::size_t kind, const TileInputs& inputs, const SmLaunch& launch,
                                   cudaStream_t stream);

}  // namespace gpuvet::gpu
