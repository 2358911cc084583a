#include "workers/blas/kernels/vector_gemm.hpp"

#include <cuda_fp16.h>

namespace gpuvet::gpu {
namespace {

// A block makes a tile of 128 lanes x 128 columns, and a thread 8 x 8 of it. A lane is what one instruction works on:
// a double, or two halves from neighbouring rows.
constexpr int tile = 128;
constexpr int own = 8;
constexpr int side = tile / own;
constexpr int threads = side * side;
constexpr int step_depth = 8;

__device__ double multiply_add(double a, double b, double sum) { return fma(a, b, sum); }
__device__ __half2 multiply_add(const __half2& a, const __half2& b, const __half2& sum) { return __hfma2(a, b, sum); }

// B's halves are doubled on their way to shared memory. An instruction can do that itself, but from Ampere on it then
// runs on only one of the two pipes that do FP16.
__device__ double as_lane(double value) { return value; }
__device__ __half2 as_lane(__half value) { return __half2half2(value); }
__device__ __half2 as_lane(const __half2& value) { return value; }

/// Neighbouring elements that move in one access of up to 16 bytes.
template <class T, int Count>
struct alignas(sizeof(T) * Count < 16 ? sizeof(T) * Count : 16) Run {
  static constexpr int count = Count;
  T at[Count];
};

/// A thread's 8 lanes or columns lie in runs of 16 bytes, interleaved with the other threads' so that no two of them
/// meet in a bank of shared memory.
template <class T>
struct Own {
  using Part = Run<T, 16 / sizeof(T)>;
  static constexpr int parts = own / Part::count;
  Part part[parts];

  __device__ static int start(int thread, int index) { return (index * side + thread) * Part::count; }
  __device__ void load(const T* line, int thread) {
#pragma unroll
    for (int i = 0; i < parts; ++i) part[i] = *reinterpret_cast<const Part*>(line + start(thread, i));
  }
  __device__ T& operator[](int i) { return part[i / Part::count].at[i % Part::count]; }
};

/// One operand's slice of the next step, on its way from global to shared memory.
template <class T>
struct Fetch {
  using Share = Run<T, tile * step_depth / threads>;
  const T* next;
  std::size_t stride;
  Share held;

  __device__ static int depth() { return threadIdx.x * Share::count / tile; }
  __device__ static int place() { return threadIdx.x * Share::count % tile; }
  __device__ Fetch(const T* corner, std::size_t lines) : next(corner + depth() * lines + place()), stride(lines) {}
  __device__ void load() {
    held = *reinterpret_cast<const Share*>(next);
    next += step_depth * stride;
  }
  template <class Lane>
  __device__ void store(Lane (&slice)[step_depth][tile]) const {
    Run<Lane, Share::count> lanes;
#pragma unroll
    for (int i = 0; i < Share::count; ++i) lanes.at[i] = as_lane(held.at[i]);
    *reinterpret_cast<decltype(lanes)*>(&slice[depth()][place()]) = lanes;
  }
};

template <class Lane, class Scalar>
__global__ void __launch_bounds__(threads, sizeof(Lane) == 8 ? 1 : 2)
    multiply(const Lane* a, const Scalar* b, Lane* d, std::size_t lanes, std::size_t columns, std::size_t depth) {
  __shared__ __align__(16) Lane a_slices[2][step_depth][tile];
  __shared__ __align__(16) Lane b_slices[2][step_depth][tile];
  // A warp covers 8 x 4 threads in a zigzag, in which shared memory serves two threads that want the same at once.
  const int warp = threadIdx.x / 32;
  const int across = warp % 2 * 8 + threadIdx.x / 2 % 8;
  const int down = warp / 2 * 4 + threadIdx.x % 32 / 16 * 2 + threadIdx.x % 2;

  Fetch<Lane> a_fetch(a + blockIdx.x * tile, lanes);
  Fetch<Scalar> b_fetch(b + blockIdx.y * tile, columns);
  a_fetch.load();
  b_fetch.load();
  Own<Lane> sums[own] = {};
  const auto steps = static_cast<int>(depth / step_depth);
  for (int step = 0; step < steps; ++step) {
    a_fetch.store(a_slices[step % 2]);
    b_fetch.store(b_slices[step % 2]);
    __syncthreads();
    if (step + 1 < steps) {
      a_fetch.load();
      b_fetch.load();
    }
    Own<Lane> from_a[2];
    Own<Lane> from_b[2];
    from_a[0].load(a_slices[step % 2][0], across);
    from_b[0].load(b_slices[step % 2][0], down);
#pragma unroll
    for (int k = 0; k < step_depth; ++k) {
      if (k + 1 < step_depth) {
        from_a[(k + 1) % 2].load(a_slices[step % 2][k + 1], across);
        from_b[(k + 1) % 2].load(b_slices[step % 2][k + 1], down);
      }
      // Back and forth, so that each instruction shares an operand with the one before: registers are too slow for
      // three.
#pragma unroll
      for (int n = 0; n < own * own; ++n) {
        const int j = n / own;
        const int i = j % 2 == 0 ? n % own : own - 1 - n % own;
        sums[j][i] = multiply_add(from_a[k % 2][i], from_b[k % 2][j], sums[j][i]);
      }
    }
  }

#pragma unroll
  for (int j = 0; j < own; ++j) {
    constexpr int run = Own<Lane>::Part::count;
    Lane* const column =
        d + (blockIdx.y * tile + Own<Lane>::start(down, j / run) + j % run) * lanes + blockIdx.x * tile;
#pragma unroll
    for (int i = 0; i < Own<Lane>::parts; ++i) {
      *reinterpret_cast<typename Own<Lane>::Part*>(column + Own<Lane>::start(across, i)) = sums[j].part[i];
    }
  }
}

template <class Lane, class Scalar>
void launch(const void* a, const void* b, void* d, std::size_t m, std::size_t n, std::size_t k, cudaStream_t stream) {
  const std::size_t lanes = m / (sizeof(Lane) / sizeof(Scalar));  // NOLINT(bugprone-sizeof-expression)
  const dim3 grid(static_cast<unsigned>(lanes / tile), static_cast<unsigned>(n / tile));
  multiply<<<grid, threads, 0, stream>>>(static_cast<const Lane*>(a), static_cast<const Scalar*>(b),
                                         static_cast<Lane*>(d), lanes, n, k);
}

}  // namespace

void launch_vector_gemm(Element type, const void* a, const void* b, void* d, std::size_t m, std::size_t n,
                        std::size_t k, cudaStream_t stream) {
  const auto function = type == Element::f64 ? launch<double, double> : launch<__half2, __half>;
  function(a, b, d, m, n, k, stream);
}

}  // namespace gpuvet::gpu
