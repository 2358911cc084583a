#pragma once

#include <optional>
#include <span>
#include <vector>

#include "workers/calls/audit.hpp"
#include "workers/calls/call.hpp"
#include "workers/calls/values.hpp"

namespace gpuvet::calls {

/// C = op(A) x op(B), or that added to C, on packed column-major matrices, as one of cuBLAS's functions does it.
struct Product {
  enum class Function { sgemm, cgemm, gemm_ex, gemm_batched_ex, sgemm_batched, cgemm_3m_batched };

  /// Throws InputError.
  explicit Product(const Call& call);

  bool is_complex() const { return function == Function::cgemm || function == Function::cgemm_3m_batched; }
  /// Whether beta is 1, as SuperBench has it for this function, or 0.
  bool accumulates() const { return !is_complex() && function != Function::gemm_ex; }

  /// Of real numbers, two to a complex one.
  std::size_t a_count() const { return count(m, k); }
  std::size_t b_count() const { return count(k, n); }
  std::size_t c_count() const { return count(m, n); }

  /// It borrows the values. `c` is C before the call, and is read only if the call accumulates. `eps` is SuperBench's
  /// bound, which can only tighten ours.
  Reference reference(std::span<const float> a, std::span<const float> b, std::span<const float> c,
                      std::optional<double> eps = {}) const;

  std::string stem;
  Function function;
  int m;
  int n;
  int k;
  bool transposes_a;
  bool transposes_b;
  int batch = 1;
  Storage storage = Storage::f32;
  bool uses_tensor_cores = false;

 private:
  std::size_t count(int rows, int columns) const;
};

/// SuperBench's.
std::vector<Call> default_products();

}  // namespace gpuvet::calls
