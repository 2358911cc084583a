#include "workers/torch/kernels/columns.cuh"

// A block's x threads span one row, a pack each, and its y threads take several rows at once.
namespace gpuvet::ml::kernels {
namespace {

constexpr int warp = 32;
constexpr int most_threads = max_norm_width / pack;
constexpr int usual_threads = 384;

/// Philox 4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
__device__ uint4 philox(std::uint64_t key, std::uint64_t counter) {
  uint4 state{static_cast<unsigned>(counter), static_cast<unsigned>(counter >> 32U), 0, 0};
  uint2 keys{static_cast<unsigned>(key), static_cast<unsigned>(key >> 32U)};
#pragma unroll
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53U} * state.x;
    const std::uint64_t second = std::uint64_t{0xCD9E8D57U} * state.z;
    state = {static_cast<unsigned>(second >> 32U) ^ state.y ^ keys.x, static_cast<unsigned>(second),
             static_cast<unsigned>(first >> 32U) ^ state.w ^ keys.y, static_cast<unsigned>(first)};
    keys = {keys.x + 0x9E3779B9U, keys.y + 0xBB67AE85U};
  }
  return state;
}

/// The backward pass draws the same numbers again, which costs less than keeping the mask.
__device__ void drop(Floats& floats, const AddNormPass& pass, std::int64_t index) {
  if (pass.dropout == 0) return;
  const uint4 random = philox(static_cast<std::uint64_t>(*pass.seed), static_cast<std::uint64_t>(index));
  const unsigned words[] = {random.x, random.y, random.z, random.w};
  const unsigned threshold = __float2uint_rn(pass.dropout * 65536);
  const float scale = __fdividef(1, 1 - pass.dropout);
#pragma unroll
  for (int i = 0; i < pack; ++i) floats.values[i] *= (words[i / 2] >> (i % 2 * 16) & 0xffffU) < threshold ? 0 : scale;
}

/// Successive calls must alternate `turn`, so that one barrier is enough.
__device__ float2 row_sums(float2 own, int turn) {
  __shared__ float2 shared[2][most_threads / warp];
  for (int distance = warp / 2; distance > 0; distance /= 2) {
    own.x += __shfl_xor_sync(~0U, own.x, distance);
    own.y += __shfl_xor_sync(~0U, own.y, distance);
  }
  const unsigned warps = blockDim.x / warp;
  float2* of_row = shared[turn] + (threadIdx.y * warps);
  if (threadIdx.x % warp == 0) of_row[threadIdx.x / warp] = own;
  __syncthreads();
  float2 sums{};
  for (unsigned i = 0; i < warps; ++i) sums = {sums.x + of_row[i].x, sums.y + of_row[i].y};
  return sums;
}

template <class T, class BranchT>
__global__ void __launch_bounds__(most_threads)
    add_then_normalize(AddNormPass pass, const void* residual, const void* branch, Array branch_bias, const void* bias,
                       float epsilon, void* y) {
  const int packs = pass.matrix.width / pack;
  const auto width = static_cast<float>(pass.matrix.width);
  const std::int64_t row = (std::int64_t{blockIdx.x} * blockDim.y) + threadIdx.y;
  const bool works = row < pass.matrix.rows && static_cast<int>(threadIdx.x) < packs;
  const std::int64_t index = (row * packs) + threadIdx.x;
  Floats sum{};
  if (works) sum = load<T>(residual, index);
  if (works && branch != nullptr) {
    Floats added = load<BranchT>(branch, index);
    const Floats shift = load_any(branch_bias, threadIdx.x);
    for (int i = 0; i < pack; ++i) added.values[i] += shift.values[i];
    drop(added, pass, index);
    // Rounded as it is stored, since the backward pass starts from that.
    for (int i = 0; i < pack; ++i) sum.values[i] = static_cast<float>(static_cast<T>(sum.values[i] + added.values[i]));
    store<T>(pass.sum.data, index, sum);
  }
  float mean = 0;
  if (pass.centres) {
    for (const float value : sum.values) mean += value;
    mean = row_sums({mean, 0}, 0).x / width;
  }
  float squares = 0;
  for (float& value : sum.values) {
    value = works ? value - mean : 0;
    squares += value * value;
  }
  const float inverse = rsqrtf((row_sums({squares, 0}, 1).x / width) + epsilon);
  if (!works) return;
  if (threadIdx.x == 0) reinterpret_cast<float2*>(pass.moments)[row] = {mean, inverse};
  const Floats scale = load<T>(pass.weight.data, threadIdx.x);
  const Floats shift = bias != nullptr ? load<T>(bias, threadIdx.x) : Floats{};
  for (int i = 0; i < pack; ++i) sum.values[i] = (sum.values[i] * inverse * scale.values[i]) + shift.values[i];
  store<T>(y, index, sum);
}

template <class T, class BranchT, int threads>
__global__ void __launch_bounds__(threads, threads == usual_threads ? 2 : 1)
    norm_gradient(AddNormPass pass, const void* dy, const void* dsum, void* dresidual, void* dbranch, float* scratch) {
  __shared__ Floats shared[threads];
  const int packs = pass.matrix.width / pack;
  const auto width = static_cast<float>(pass.matrix.width);
  const bool has_column = static_cast<int>(threadIdx.x) < packs;
  const Packed<T> weight = has_column ? fetch<T>(pass.weight.data, threadIdx.x) : Packed<T>{};
  Floats dweight{};
  Floats dbias{};
  Floats dbranch_bias{};
  int turn = 0;
  for (std::int64_t first = std::int64_t{blockIdx.y} * blockDim.y; first < pass.matrix.rows;
       first += std::int64_t{gridDim.y} * blockDim.y) {
    const std::int64_t row = first + threadIdx.y;
    const bool works = has_column && row < pass.matrix.rows;
    const std::int64_t index = (row * packs) + threadIdx.x;
    const float2 moments = works ? reinterpret_cast<const float2*>(pass.moments)[row] : float2{};
    const Packed<T> passing = works && dsum != nullptr ? fetch<T>(dsum, index) : Packed<T>{};
    Floats normed = works ? load<T>(pass.sum.data, index) : Floats{};
    Floats gradient = works ? load<T>(dy, index) : Floats{};
    float2 sums{};
    for (int i = 0; i < pack; ++i) {
      normed.values[i] = (normed.values[i] - moments.x) * moments.y;
      dweight.values[i] += gradient.values[i] * normed.values[i];
      dbias.values[i] += gradient.values[i];
      gradient.values[i] *= weight[i];
      sums = {sums.x + gradient.values[i], sums.y + (gradient.values[i] * normed.values[i])};
    }
    sums = row_sums(sums, turn ^= 1);
    if (!works) continue;
    const float mean_gradient = pass.centres ? sums.x / width : 0;
    const float mean_weighted = sums.y / width;
    for (int i = 0; i < pack; ++i) {
      gradient.values[i] =
          (moments.y * (gradient.values[i] - mean_gradient - (normed.values[i] * mean_weighted))) + passing[i];
    }
    store<T>(dresidual, index, gradient);
    if (dbranch == nullptr) continue;
    drop(gradient, pass, index);
    store<BranchT>(dbranch, index, gradient);
    for (int i = 0; i < pack; ++i) dbranch_bias.values[i] += gradient.values[i];
  }
  float* out = scratch + (std::int64_t{blockIdx.y} * 3 * pass.matrix.width);
  leave_sums(dweight, shared, out, pass.matrix.width);
  leave_sums(dbias, shared, out + pass.matrix.width, pass.matrix.width);
  leave_sums(dbranch_bias, shared, out + (2 * pass.matrix.width), pass.matrix.width);
}

dim3 block_for(const Matrix& matrix, unsigned threads) {
  const unsigned across = ceil_div(matrix.width / pack, warp) * warp;
  return {across, std::max(1U, threads / across)};
}

}  // namespace

void add_norm(const Queue& queue, const AddNormPass& pass, Array residual, Array branch, Array branch_bias, Array bias,
              float epsilon, Array y) {
  const dim3 block = block_for(pass.matrix, 128);
  with_types(residual, branch, [&](auto value, auto branch_value) {
    add_then_normalize<decltype(value), decltype(branch_value)>
        <<<ceil_div(pass.matrix.rows, block.y), block, 0, queue.stream>>>(pass, residual.data, branch.data, branch_bias,
                                                                          bias.data, epsilon, y.data);
  });
}

void add_norm_backward(const Queue& queue, const AddNormPass& pass, Array dy, Array dsum, const AddNormGradients& out,
                       float* scratch) {
  const dim3 block = block_for(pass.matrix, usual_threads);
  const dim3 grid(1, std::min(2 * static_cast<unsigned>(queue.sm_count), ceil_div(pass.matrix.rows, block.y)));
  with_types(pass.sum, out.branch, [&](auto value, auto branch_value) {
    using T = decltype(value);
    using BranchT = decltype(branch_value);
    const auto kernel =
        block.x <= usual_threads ? norm_gradient<T, BranchT, usual_threads> : norm_gradient<T, BranchT, most_threads>;
    kernel<<<grid, block, 0, queue.stream>>>(pass, dy.data, dsum.data, out.residual.data, out.branch.data, scratch);
  });
  const Launch totals = for_totals(pass.matrix.width);
  write_totals<3><<<totals.grid, totals.block, 0, queue.stream>>>(scratch, grid.y, pass.matrix.width,
                                                                  {{out.weight, out.bias, out.branch_bias}});
}

}  // namespace gpuvet::ml::kernels
