#include "workers/blas/gemm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "protocol/return_code.hpp"
#include "workers/blas/kernels/vector_gemm.hpp"
#include "workers/gpu/kernels/random.hpp"

namespace gpuvet::gpu {
namespace {

/// The type of alpha and beta.
Element scalar_type(const GemmFormat& format) {
  if (format.compute == CUBLAS_COMPUTE_64F) return Element::f64;
  if (format.compute == CUBLAS_COMPUTE_16F) return Element::f16;
  return format.d == Element::i32 ? Element::i32 : Element::f32;
}

const void* one_of(Element type) {
  static constexpr double f64 = 1;
  static constexpr float f32 = 1;
  static constexpr std::uint16_t f16 = 0x3C00;
  static constexpr std::int32_t i32 = 1;
  if (type == Element::f64) return &f64;
  if (type == Element::f16) return &f16;
  return type == Element::i32 ? static_cast<const void*>(&i32) : &f32;
}

Buffer matrix_buffer(Element type, std::size_t rows, std::size_t columns, std::size_t matrices) {
  if (static_cast<double>(rows * columns) * static_cast<double>(matrices) > 1e13) {
    throw sdk::JobError(return_code::invalid_argument, "the matrices are larger than any GPU's memory");
  }
  return Buffer::on_device(bytes_of(type, rows * columns * matrices));
}

std::size_t rounded_up(std::size_t value, std::size_t unit) { return (value + unit - 1) / unit * unit; }

}  // namespace

Gemm::Gemm(const Blas& blas, GemmFormat format, GemmShape shape, GemmData data, bool any_layout, std::uint64_t seed)
    : blas_(blas),
      format_(std::move(format)),
      shape_(shape),
      data_(data),
      seed_(seed),
      a_(matrix_buffer(format_.a, shape.m, shape.k, shape.matrices())),
      b_(matrix_buffer(format_.b, shape.n, shape.k, shape.matrices())),
      d_(matrix_buffer(format_.d, shape.m, shape.n, shape.matrices())) {
  fill_inputs();
  fill_bytes(d_, 0xFF, stream());
  if (format_.a == Element::e2m1) {
    constexpr int one_in_e4m3 = 0x38;
    const std::size_t scales = rounded_up(std::max(shape.m, shape.n), 128) * rounded_up(shape.k, 64) / 16;
    fill_bytes(unit_scales_.emplace(Buffer::on_device(scales * shape.matrices())), one_in_e4m3, stream());
  }
  add_ways(true, true, 12);
  if (any_layout && format_.allows_any_layout()) {
    add_ways(false, true, 4);
    add_ways(false, false, 4);
    if (format_.units == Units::vector_units && shape.batch == 0 &&
        vector_gemm_takes(format_.a, shape.m, shape.n, shape.k)) {
      ways_.insert(ways_.begin(), {&layouts_.back(), std::nullopt, 0});
    }
  }
  std::ranges::stable_sort(ways_, {}, &Way::rank);
}

Lt<cublasLtMatrixLayout_t> Gemm::describe(Element type, std::size_t rows, std::size_t columns) const {
  auto matrix = make_lt(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, data_type(type), rows, columns,
                        static_cast<std::int64_t>(rows));
  if (shape_.batch > 0) {
    const auto set = cublasLtMatrixLayoutSetAttribute;
    set_attribute(set, matrix, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(shape_.batch));
    set_attribute(set, matrix, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, static_cast<std::int64_t>(rows * columns));
  }
  return matrix;
}

Lt<cublasLtMatmulDesc_t> Gemm::describe_operation(bool a_depth_contiguous, bool b_depth_contiguous) const {
  auto operation =
      make_lt(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy, format_.compute, data_type(scalar_type(format_)));
  const auto set = cublasLtMatmulDescSetAttribute;
  set_attribute(set, operation, CUBLASLT_MATMUL_DESC_TRANSA, a_depth_contiguous ? CUBLAS_OP_T : CUBLAS_OP_N);
  set_attribute(set, operation, CUBLASLT_MATMUL_DESC_TRANSB, b_depth_contiguous ? CUBLAS_OP_N : CUBLAS_OP_T);
  if (format_.is_fp8()) set_attribute(set, operation, CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{1});
#if CUDART_VERSION >= 12080
  if (unit_scales_) {
    set_attribute(set, operation, CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3);
    set_attribute(set, operation, CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3);
    set_attribute(set, operation, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, unit_scales_->data());
    set_attribute(set, operation, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, unit_scales_->data());
  }
#endif
  return operation;
}

void Gemm::add_ways(bool a_depth_contiguous, bool b_depth_contiguous, int most) {
  const auto operand = [&](Element type, std::size_t lines, bool depth_contiguous) {
    return depth_contiguous ? describe(type, shape_.k, lines) : describe(type, lines, shape_.k);
  };
  const Layout& layout = layouts_.emplace_back(
      Layout{a_depth_contiguous, b_depth_contiguous, describe_operation(a_depth_contiguous, b_depth_contiguous),
             operand(format_.a, shape_.m, a_depth_contiguous), operand(format_.b, shape_.n, b_depth_contiguous),
             describe(format_.d, shape_.m, shape_.n)});

  const auto preference = make_lt(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
  const auto set = cublasLtMatmulPreferenceSetAttribute;
  set_attribute(set, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{blas_.workspace.bytes()});
  // The tensor cores need no such rule, being the fastest wherever they are allowed. Nor would one work: cuBLASLt
  // labels its best TF32 kernels as plain FMA.
  if (format_.units == Units::vector_units) {
    const std::uint64_t allowed = ~std::uint64_t{CUBLASLT_NUMERICAL_IMPL_FLAGS_TENSOR_OP_MASK};
    set_attribute(set, preference, CUBLASLT_MATMUL_PREF_IMPL_MASK, allowed);
  }

  std::vector<cublasLtMatmulHeuristicResult_t> offers(static_cast<std::size_t>(most));
  int count = 0;
  const cublasStatus_t status =
      cublasLtMatmulAlgoGetHeuristic(blas_.handle.get(), layout.operation.get(), layout.a.get(), layout.b.get(),
                                     layout.d.get(), layout.d.get(), preference.get(), most, offers.data(), &count);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return;
  check(status, "choose an algorithm");
  offers.resize(static_cast<std::size_t>(count));
  const std::size_t first = ways_.size();
  for (int rank = 0; const auto& offer : offers) {
    if (offer.state == CUBLAS_STATUS_SUCCESS) ways_.push_back({&layout, offer.algo, rank++});
  }
  // Where the library has little to offer, as for TF32 on Hopper, it has also not found the best cluster shape.
  if (ways_.size() == first + 1) add_cluster_variants(ways_.back());
}

void Gemm::add_cluster_variants(Way favourite) {
  const Layout& layout = *favourite.layout;
  cublasLtMatmulAlgo_t algorithm = favourite.algorithm.value();
  std::uint16_t offered = 0;
  std::size_t written = 0;
  check(cublasLtMatmulAlgoConfigGetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, &offered,
                                             sizeof offered, &written),
        "describe an algorithm");
  if (offered == CUBLASLT_CLUSTER_SHAPE_AUTO) return;
  for (const std::uint16_t shape : {CUBLASLT_CLUSTER_SHAPE_2x1x1, CUBLASLT_CLUSTER_SHAPE_1x2x1}) {
    check(cublasLtMatmulAlgoConfigSetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, &shape, sizeof shape),
          "take a setting");
    cublasLtMatmulHeuristicResult_t needs{};
    const cublasStatus_t status =
        cublasLtMatmulAlgoCheck(blas_.handle.get(), layout.operation.get(), layout.a.get(), layout.b.get(),
                                layout.d.get(), layout.d.get(), &algorithm, &needs);
    if (shape != offered && status == CUBLAS_STATUS_SUCCESS && needs.workspaceSize <= blas_.workspace.bytes()) {
      ways_.push_back({&layout, algorithm, ++favourite.rank});
    }
  }
}

void Gemm::fill_inputs() const {
  const auto fill = [&](const Buffer& matrix, Element type, std::size_t lines, int which) {
    const std::size_t count = lines * shape_.k * shape_.matrices();
    if (data_ == GemmData::random) {
      launch_fill_random(matrix.data(), type, count, random_word(seed_, static_cast<std::uint64_t>(which)), stream());
    } else {
      launch_fill_constant(matrix.data(), type, count, which, stream());
    }
  };
  fill(a_, format_.a, shape_.m, 1);
  fill(b_, format_.b, shape_.n, 2);
  check_launch();
}

void Gemm::draw(std::uint64_t seed) {
  seed_ = seed;
  fill_inputs();
}

void Gemm::launch() const {
  const Way& way = ways_.at(chosen_);
  if (!way.algorithm) {
    launch_vector_gemm(format_.a, a_.data(), b_.data(), d_.data(), shape_.m, shape_.n, shape_.k, stream());
    return;
  }
  const Layout& layout = *way.layout;
  // Zero has the same bits in every type.
  constexpr double zero = 0;
  check(cublasLtMatmul(blas_.handle.get(), layout.operation.get(), one_of(scalar_type(format_)), a_.data(),
                       layout.a.get(), b_.data(), layout.b.get(), &zero, d_.data(), layout.d.get(), d_.data(),
                       layout.d.get(), &*way.algorithm, blas_.workspace.data(), blas_.workspace.bytes(), stream()),
        "multiply");
}

void Gemm::launch_spot_check(Tally* tally) const {
  const Layout& layout = *ways_.at(chosen_).layout;
  const Product product{.a = {a_.data(), format_.a, shape_.m, layout.a_depth_contiguous},
                        .b = {b_.data(), format_.b, shape_.n, layout.b_depth_contiguous},
                        .depth = shape_.k,
                        .batch = shape_.matrices(),
                        .d = d_.data(),
                        .d_type = format_.d,
                        .tolerance = format_.tolerance * std::max(1.0, static_cast<double>(shape_.k) / 16384)};
  gpu::launch_spot_check(product, seed_, tally, stream());
}

Seconds Gemm::time(std::int64_t calls) const {
  return blas_.timer.time([&] {
    for (std::int64_t call = 0; call < calls; ++call) launch();
  });
}

unsigned long long Gemm::checksum() const {
  return result_of<unsigned long long>(
      stream(), [&](unsigned long long* sum) { launch_checksum(d_.data(), d_.bytes(), sum, stream()); });
}

void Gemm::verify(sdk::Job& job) {
  const std::string what = fmt::format("the {} product of {} x {} x {}", format_.name, shape_.m, shape_.n, shape_.k);
  const auto timed = checksum();
  // Another filling than at first, so that an element which is never written differs too.
  fill_bytes(d_, 0x7F, stream());
  launch();
  if (checksum() != timed) job.mismatch(what + " came out differently when it was repeated", 1);

  if (std::exchange(data_, GemmData::random) == GemmData::constant) {
    fill_inputs();
    launch();
  }
  const auto tally = result_of<Tally>(stream(), [&](Tally* found) { launch_spot_check(found); });
  if (tally.wrong > 0)
    job.mismatch(fmt::format("{} is wrong, first at element {}", what, tally.first_wrong), tally.wrong);
}

}  // namespace gpuvet::gpu
