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
__device__ __half2 multiply_add(__half2 a, __half b, __half2 sum) { return __hfma2(a, __half2half2(b), sum); }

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
  __device__ void store(T (&slice)[step_depth][tile]) const {
    *reinterpret_cast<Share*>(&slice[depth()][place()]) = held;
  }
};

template <class Lane, class Scalar>
__global__ void __launch_bounds__(threads, sizeof(Lane) == 8 ? 1 : 2)
    multiply(const Lane* a, const Scalar* b, Lane* d, std::size_t lanes, std::size_t columns, std::size_t depth) {
  __shared__ __align__(16) Lane a_slices[2][step_depth][tile];
  __shared__ __align__(16) Scalar b_slices[2][step_depth][tile];
  // A warp covers 8 x 4 threads, so that it reads few different values.
  const int warp = threadIdx.x / 32;
  const int across = warp % 2 * 8 + threadIdx.x % 8;
  const int down = warp / 2 * 4 + threadIdx.x % 32 / 8;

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
#pragma unroll
    for (int k = 0; k < step_depth; ++k) {
      Own<Lane> from_a;
      Own<Scalar> from_b;
      from_a.load(a_slices[step % 2][k], across);
      from_b.load(b_slices[step % 2][k], down);
#pragma unroll
      for (int i = 0; i < own * own; ++i) {
        sums[i / own][i % own] = multiply_add(from_a[i % own], from_b[i / own], sums[i / own][i % own]);
      }
    }
  }

#pragma unroll
  for (int j = 0; j < own; ++j) {
    constexpr int run = Own<Scalar>::Part::count;
    Lane* const column =
        d + (blockIdx.y * tile + Own<Scalar>::start(down, j / run) + j % run) * lanes + blockIdx.x * tile;
#pragma unroll
    for (int i = 0; i < Own<Lane>::parts; ++i) {
      *reinterpret_cast<typename Own<Lane>::Part*>(column + Own<Lane>::start(across, i)) = sums[j].part[i];
    }
  }
}

template <class Lane, class Scalar>
void launch(const void* a, const void* b, void* d, std::size_t m, std::size_t n, std::size_t k, cudaStream_t stream) {
  const std::size_t lanes = m / (sizeof(Lane) / sizeof(Scalar));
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
