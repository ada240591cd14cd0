// NVRTC has no C library headers, and kernels that were written for nvcc include them. Their functions are
// built in, so these give only the types and limits.
#pragma once

#include <array>

namespace kiln::detail {

inline constexpr const char* c_integers = R"(#pragma once
typedef signed char int8_t; typedef unsigned char uint8_t; typedef short int16_t; typedef unsigned short uint16_t;
typedef int int32_t; typedef unsigned uint32_t; typedef long long int64_t; typedef unsigned long long uint64_t;
typedef long long intptr_t; typedef unsigned long long uintptr_t;
#ifndef INT32_MAX
#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define UINT32_MAX 4294967295U
#endif
)";

inline constexpr const char* c_limits = R"(#ifndef INT_MAX
#define CHAR_BIT 8
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295U
#endif
)";

inline constexpr const char* c_floats = R"(#ifndef FLT_MAX
#define FLT_MAX 3.40282347e+38F
#define FLT_MIN 1.17549435e-38F
#define FLT_EPSILON 1.19209290e-7F
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
#endif
)";

inline constexpr const char* c_math = R"(#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#endif
)";

inline constexpr std::array c_header_names = {
    "stdint.h", "cstdint",  "limits.h", "climits",  "float.h", "cfloat",   "math.h",  "cmath",    "stdio.h",
    "cstdio",   "stdlib.h", "cstdlib",  "stddef.h", "cstddef", "assert.h", "cassert", "string.h", "cuda.h"};
inline constexpr std::array<const char*, c_header_names.size()> c_header_texts = {
    c_integers, c_integers, c_limits, c_limits, c_floats, c_floats, c_math, c_math, "",
    "",         "",         "",       "",       "",       "",       "",     "",     ""};

}  // namespace kiln::detail
