#include "workers/calls/product.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/environment.hpp"

namespace gpuvet::calls {
namespace {

constexpr int largest_size = std::numeric_limits<int>::max();

Product::Function product_function(const Call& call) {
  call.allow_only({"name", "m", "n", "k", "transa", "transb", "batchCount", "datatype", "use_tensor_core"});
  return static_cast<Product::Function>(
      call.choice("name", {"cublasSgemm", "cublasCgemm", "cublasGemmEx", "cublasGemmStridedBatchedEx",
                           "cublasSgemmStridedBatched", "cublasCgemm3mStridedBatched"}));
}

/// A row of op(A), or a column of op(B).
struct Line {
  std::size_t first;
  std::size_t stride;
};

Line line_of(std::size_t matrix, std::size_t line, std::size_t lines, std::size_t depth, bool is_depth_contiguous) {
  const std::size_t start = matrix * lines * depth;
  return is_depth_contiguous ? Line{start + (line * depth), 1} : Line{start + line, lines};
}

double dot(std::span<const float> a, Line row, std::span<const float> b, Line column, std::size_t depth) {
  double sum = 0;
  for (std::size_t i = 0; i < depth; ++i) {
    sum += static_cast<double>(a[row.first + (i * row.stride)]) * b[column.first + (i * column.stride)];
  }
  return sum;
}

}  // namespace

Product::Product(const Call& call)
    : stem(call.stem()),
      function(product_function(call)),
      m(call.integer("m", 1, largest_size)),
      n(call.integer("n", 1, largest_size)),
      k(call.integer("k", 1, largest_size)),
      transposes_a(call.integer("transa", 0, 1) == 1),
      transposes_b(call.integer("transb", 0, 1) == 1) {
  if (function >= Function::gemm_batched_ex && call.has("batchCount")) {
    batch = call.integer("batchCount", 1, largest_size);
  }
  if (function == Function::gemm_ex || function == Function::gemm_batched_ex) {
    storage = static_cast<Storage>(call.choice("datatype", {"float", "half"}));
    uses_tensor_cores = call.has("use_tensor_core") && call.flag("use_tensor_core");
  }
  if (std::max({1.0 * m * k, 1.0 * k * n, 1.0 * m * n}) * batch * (is_complex() ? 2 : 1) > max_elements) {
    call.refuse("an operand would hold more than 2^31 numbers");
  }
}

std::size_t Product::count(int rows, int columns) const {
  return static_cast<std::size_t>(std::int64_t{rows} * columns * batch * (is_complex() ? 2 : 1));
}

Reference Product::reference(std::span<const float> a, std::span<const float> b, std::span<const float> c,
                             std::optional<double> eps) const {
  const auto rows = static_cast<std::size_t>(m);
  const auto columns = static_cast<std::size_t>(n);
  const auto depth = static_cast<std::size_t>(k);
  const std::size_t parts = is_complex() ? 2 : 1;
  const bool is_short =
      storage == Storage::f16 || uses_tensor_cores || environment_variable("NVIDIA_TF32_OVERRIDE") == "1";
  double allowed = allowed_error(is_short ? short_number_error : fp32_error, parts * depth);
  // SuperBench divides the error by k, and by the output, which is k / 4 on its data.
  if (eps && *eps > 0) allowed = std::min(allowed, *eps * k * k / 4);

  const auto element = [=, this](std::size_t offset) {
    const std::size_t index = offset / parts;
    const std::size_t matrix = index / (rows * columns);
    const Line row = line_of(matrix, index % rows, rows, depth, transposes_a);
    const Line column = line_of(matrix, index / rows % columns, columns, depth, !transposes_b);
    if (parts == 1) return Expected{offset, dot(a, row, b, column, depth) + (accumulates() ? c[offset] : 0)};
    const auto of_parts = [&](std::size_t of_a, std::size_t of_b) {
      return dot(a, {(2 * row.first) + of_a, 2 * row.stride}, b, {(2 * column.first) + of_b, 2 * column.stride}, depth);
    };
    return Expected{offset, offset % 2 == 0 ? of_parts(0, 0) - of_parts(1, 1) : of_parts(0, 1) + of_parts(1, 0)};
  };
  return {.elements = c_count(), .terms = parts * depth, .allowed_error = allowed, .element = element};
}

std::vector<Call> default_products() {
  std::vector<Call> calls;
  // m, n, k, transa and transb.
  using Shape = std::array<int, 5>;
  const auto add = [&](const char* name, Json keys, std::initializer_list<Shape> shapes) {
    keys["name"] = name;
    for (const Shape& shape : shapes) {
      for (std::size_t i = 0; const char* key : {"m", "n", "k", "transa", "transb"}) keys[key] = shape.at(i++);
      calls.emplace_back(keys);
    }
  };
  const auto typed = [](const char* type, bool uses_tensor_cores) {
    return Json{{"datatype", type}, {"use_tensor_core", uses_tensor_cores}};
  };
  const auto batched = [](int count, Json keys = {}) {
    keys["batchCount"] = count;
    return keys;
  };
  add("cublasCgemm", {},
      {{512, 512, 32, 1, 0},
       {2048, 512, 32, 1, 0},
       {512, 2048, 32, 1, 0},
       {640, 1280, 32, 1, 0},
       {896, 1792, 32, 1, 0}});
  add("cublasCgemm3mStridedBatched", batched(544),
      {{64, 32, 3, 0, 1}, {64, 32, 64, 1, 0}, {128, 32, 128, 0, 1}, {128, 32, 64, 0, 1}, {64, 32, 128, 0, 1}});
  add("cublasGemmStridedBatchedEx", batched(160, typed("half", true)), {{224, 224, 64, 0, 0}, {64, 224, 224, 0, 0}});
  add("cublasGemmEx", typed("float", false), {{4000, 224, 1000, 0, 0}, {1000, 224, 4000, 0, 0}});
  add("cublasGemmEx", typed("half", true), {{4000, 224, 1000, 1, 0}});
  add("cublasGemmEx", typed("half", false), {{1000, 224, 4000, 0, 0}});
  add("cublasSgemm", {}, {{1024, 7168, 1024, 1, 0}});
  for (const int count : {512, 160}) add("cublasSgemmStridedBatched", batched(count), {{64, 224, 224, 0, 0}});
  return calls;
}

}  // namespace gpuvet::calls
