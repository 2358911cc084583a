#include "workers/dnn/cudnn.hpp"

#include <gtest/gtest.h>

#if __has_include(<cudnn.h>)
#include <cudnn.h>
#endif

namespace gpuvet::cudnn {
namespace {

TEST(Cudnn, OurDeclarationsAgreeWithTheRealHeader) {
#if CUDNN_MAJOR + 0 == 9
  EXPECT_EQ(float_type, CUDNN_DATA_FLOAT);
  EXPECT_EQ(half_type, CUDNN_DATA_HALF);
  EXPECT_EQ(nchw_format, CUDNN_TENSOR_NCHW);
  EXPECT_EQ(convolution_mode, CUDNN_CONVOLUTION);
  EXPECT_EQ(cross_correlation_mode, CUDNN_CROSS_CORRELATION);
  EXPECT_EQ(default_math, CUDNN_DEFAULT_MATH);
  EXPECT_EQ(tensor_op_math, CUDNN_TENSOR_OP_MATH);
  EXPECT_EQ(sizeof(Trial), sizeof(cudnnConvolutionFwdAlgoPerf_t));
  EXPECT_EQ(sizeof(Trial), sizeof(cudnnConvolutionBwdDataAlgoPerf_t));
  EXPECT_EQ(sizeof(Trial), sizeof(cudnnConvolutionBwdFilterAlgoPerf_t));
  EXPECT_EQ(offsetof(Trial, status), offsetof(cudnnConvolutionFwdAlgoPerf_t, status));

  for (const Status status : {CUDNN_STATUS_NOT_SUPPORTED, CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH}) {
    EXPECT_TRUE(means_no_kernel(status)) << status;
  }
  for (const Status status :
       {CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER, CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART,
        CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING, CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE,
        CUDNN_STATUS_BAD_PARAM, CUDNN_STATUS_INTERNAL_ERROR, CUDNN_STATUS_EXECUTION_FAILED}) {
    EXPECT_FALSE(means_no_kernel(status)) << status;
  }
#else
  GTEST_SKIP() << "this toolkit has no cudnn.h of release 9";
#endif
}

}  // namespace
}  // namespace gpuvet::cudnn
