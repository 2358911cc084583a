#include "workers/cuda/kernels/stream.hpp"

#include "workers/gpu/kernels/device.cuh"
#include "workers/gpu/kernels/random.hpp"

namespace gpuvet::gpu {
namespace {

constexpr double scalar = 3.0;
/// 16-byte loads for each thread of the read kernel.
constexpr unsigned read_depth = 4;
constexpr unsigned max_grid_rows = 65535;

__device__ double a_at(const StreamArrays& arrays, std::size_t i) { return random_real(arrays.seed, 2 * i); }
__device__ double b_at(const StreamArrays& arrays, std::size_t i) { return random_real(arrays.seed, 2 * i + 1); }

__device__ double combine(StreamKernel kernel, double a, double b) {
  if (kernel == StreamKernel::scale) return scalar * a;
  if (kernel == StreamKernel::add) return a + b;
  return kernel == StreamKernel::triad ? fma(scalar, a, b) : a;
}

template <StreamKernel Kernel>
__global__ void __launch_bounds__(1024) write_kernel(double2* __restrict__ c, const double2* __restrict__ a,
                                                     const double2* __restrict__ b, std::size_t pairs) {
  const std::size_t i = thread_index();
  if (i >= pairs) return;
  const double2 x = a[i];
  const double2 y = Kernel == StreamKernel::add || Kernel == StreamKernel::triad ? b[i] : x;
  c[i] = make_double2(combine(Kernel, x.x, y.x), combine(Kernel, x.y, y.y));
}

__global__ void __launch_bounds__(1024)
    read_kernel(const ulonglong2* __restrict__ a, std::size_t pairs, unsigned long long* sums) {
  const std::size_t first = std::size_t{blockIdx.x} * blockDim.x * read_depth + threadIdx.x;
  ulonglong2 held[read_depth];
#pragma unroll
  for (unsigned i = 0; i < read_depth; ++i) {
    const std::size_t pair = first + i * blockDim.x;
    held[i] = pair < pairs ? a[pair] : make_ulonglong2(0, 0);
  }
  unsigned long long sum = 0;
#pragma unroll
  for (const ulonglong2& pair : held) sum += pair.x + pair.y;
  sum = warp_sum(sum);
  if (threadIdx.x % warp_threads == 0) atomicAdd(sums + thread_index() / warp_threads % read_sum_count, sum);
}

__global__ void fill(StreamArrays arrays) {
  for (std::size_t i = thread_index(); i < arrays.count; i += thread_count()) {
    arrays.a[i] = a_at(arrays, i);
    arrays.b[i] = b_at(arrays, i);
  }
}

__global__ void check(StreamKernel kernel, StreamArrays arrays, Tally* tally) {
  for (std::size_t i = thread_index(); i < arrays.count; i += thread_count()) {
    if (arrays.c[i] != combine(kernel, a_at(arrays, i), b_at(arrays, i))) count_wrong(tally, i);
  }
}

__global__ void expected_read_sum(StreamArrays arrays, unsigned long long* total) {
  unsigned long long sum = 0;
  for (std::size_t i = thread_index(); i < arrays.count; i += thread_count()) {
    sum += static_cast<unsigned long long>(__double_as_longlong(a_at(arrays, i)));
  }
  sum = warp_sum(sum);
  if (threadIdx.x % warp_threads == 0) atomicAdd(total, sum);
}

unsigned blocks_for(std::size_t items, std::size_t in_block) {
  return static_cast<unsigned>((items + in_block - 1) / in_block);
}

}  // namespace

void launch_stream_fill(const StreamArrays& arrays, cudaStream_t stream) {
  fill<<<helper_blocks(arrays.count), helper_threads, 0, stream>>>(arrays);
}

void launch_stream(StreamKernel kernel, const StreamArrays& arrays, unsigned block_threads, unsigned passes,
                   cudaStream_t stream) {
  const std::size_t pairs = arrays.count / 2;
  if (kernel == StreamKernel::read) {
    for (unsigned done = 0; done < passes; done += max_grid_rows) {
      const dim3 grid(blocks_for(pairs, block_threads * read_depth), std::min(passes - done, max_grid_rows));
      read_kernel<<<grid, block_threads, 0, stream>>>(reinterpret_cast<const ulonglong2*>(arrays.a), pairs,
                                                      arrays.read_sums);
    }
    return;
  }
  const auto function = kernel == StreamKernel::copy    ? write_kernel<StreamKernel::copy>
                        : kernel == StreamKernel::scale ? write_kernel<StreamKernel::scale>
                        : kernel == StreamKernel::add   ? write_kernel<StreamKernel::add>
                                                        : write_kernel<StreamKernel::triad>;
  for (unsigned pass = 0; pass < passes; ++pass) {
    function<<<blocks_for(pairs, block_threads), block_threads, 0, stream>>>(
        reinterpret_cast<double2*>(arrays.c), reinterpret_cast<const double2*>(arrays.a),
        reinterpret_cast<const double2*>(arrays.b), pairs);
  }
}

void launch_stream_check(StreamKernel kernel, const StreamArrays& arrays, Tally* tally, cudaStream_t stream) {
  check<<<helper_blocks(arrays.count), helper_threads, 0, stream>>>(kernel, arrays, tally);
}

void launch_expected_read_sum(const StreamArrays& arrays, unsigned long long* sum, cudaStream_t stream) {
  expected_read_sum<<<helper_blocks(arrays.count), helper_threads, 0, stream>>>(arrays, sum);
}

}  // namespace gpuvet::gpu
