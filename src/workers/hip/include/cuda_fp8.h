#pragma once

#include <hip/hip_fp8.h>

// The formats that NVIDIA has too, and not the MI300's own.
#define __nv_fp8_interpretation_t __hip_fp8_interpretation_t
#define __nv_cvt_float2_to_fp8x2 __hip_cvt_float2_to_fp8x2
#define __NV_SATFINITE __HIP_SATFINITE
#define __NV_E4M3 __HIP_E4M3
#define __NV_E5M2 __HIP_E5M2
