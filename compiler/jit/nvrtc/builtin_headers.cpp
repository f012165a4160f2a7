#include "compiler/jit/nvrtc/includes.hpp"

#include <fmt/core.h>

#include <array>
#include <string_view>

#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

/// `NAME.h` and `cNAME`. NVRTC itself declares `printf`, `malloc`, `memcpy`, `assert` and the maths
/// functions.
struct CHeader {
  std::string_view name;
  std::string_view text{};
  std::string_view macros{};     ///< One `NAME VALUE` a line. Each gives way to an earlier definition.
  std::string_view std_names{};  ///< What `cNAME` brings into `std`.
};

// The types are those of libcu++, which declares the same names.
constexpr std::string_view stdint_text = R"(
typedef signed char int8_t, int_least8_t, int_fast8_t;
typedef unsigned char uint8_t, uint_least8_t, uint_fast8_t;
typedef short int16_t, int_least16_t, int_fast16_t;
typedef unsigned short uint16_t, uint_least16_t, uint_fast16_t;
typedef int int32_t, int_least32_t, int_fast32_t;
typedef unsigned uint32_t, uint_least32_t, uint_fast32_t;
typedef long long int64_t, int_least64_t, int_fast64_t, intptr_t, intmax_t;
typedef unsigned long long uint64_t, uint_least64_t, uint_fast64_t, uintptr_t, uintmax_t;
)";

constexpr std::string_view stdint_macros = R"(
INT8_MIN (-128)
INT8_MAX 127
UINT8_MAX 255
INT16_MIN (-32768)
INT16_MAX 32767
UINT16_MAX 65535
INT32_MIN (-2147483647 - 1)
INT32_MAX 2147483647
UINT32_MAX 4294967295U
INT64_MIN (-9223372036854775807LL - 1)
INT64_MAX 9223372036854775807LL
UINT64_MAX 18446744073709551615ULL
INTPTR_MIN INT64_MIN
INTPTR_MAX INT64_MAX
UINTPTR_MAX UINT64_MAX
INTMAX_MIN INT64_MIN
INTMAX_MAX INT64_MAX
UINTMAX_MAX UINT64_MAX
PTRDIFF_MIN INT64_MIN
PTRDIFF_MAX INT64_MAX
SIZE_MAX UINT64_MAX
INT8_C(X) X
UINT8_C(X) X
INT16_C(X) X
UINT16_C(X) X
INT32_C(X) X
UINT32_C(X) X##U
INT64_C(X) X##LL
UINT64_C(X) X##ULL
)";

constexpr std::string_view stdint_names =
    "int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t intptr_t uintptr_t intmax_t uintmax_t "
    "int_least8_t int_least16_t int_least32_t int_least64_t uint_least8_t uint_least16_t uint_least32_t "
    "uint_least64_t int_fast8_t int_fast16_t int_fast32_t int_fast64_t uint_fast8_t uint_fast16_t "
    "uint_fast32_t uint_fast64_t";

constexpr std::string_view inttypes_macros = R"(
PRId32 "d"
PRIi32 "i"
PRIu32 "u"
PRIx32 "x"
PRIX32 "X"
PRId64 "lld"
PRIi64 "lli"
PRIu64 "llu"
PRIx64 "llx"
PRIX64 "llX"
)";

constexpr std::string_view limits_macros = R"(
CHAR_BIT 8
SCHAR_MIN (-128)
SCHAR_MAX 127
UCHAR_MAX 255
CHAR_MIN ('\xff' < 0 ? SCHAR_MIN : 0)
CHAR_MAX ('\xff' < 0 ? SCHAR_MAX : UCHAR_MAX)
SHRT_MIN (-32768)
SHRT_MAX 32767
USHRT_MAX 65535
INT_MIN (-2147483647 - 1)
INT_MAX 2147483647
UINT_MAX 4294967295U
LONG_MIN (-9223372036854775807L - 1)
LONG_MAX 9223372036854775807L
ULONG_MAX 18446744073709551615UL
LLONG_MIN (-9223372036854775807LL - 1)
LLONG_MAX 9223372036854775807LL
ULLONG_MAX 18446744073709551615ULL
)";

constexpr std::string_view float_macros = R"(
FLT_RADIX 2
FLT_MANT_DIG 24
FLT_DIG 6
FLT_MIN_EXP (-125)
FLT_MAX_EXP 128
FLT_MIN_10_EXP (-37)
FLT_MAX_10_EXP 38
FLT_EPSILON 1.1920928955078125e-7F
FLT_TRUE_MIN 1.4012984643248171e-45F
FLT_MIN 1.1754943508222875e-38F
FLT_MAX 3.4028234663852886e+38F
DBL_MANT_DIG 53
DBL_DIG 15
DBL_MIN_EXP (-1021)
DBL_MAX_EXP 1024
DBL_MIN_10_EXP (-307)
DBL_MAX_10_EXP 308
DBL_EPSILON 2.2204460492503131e-16
DBL_TRUE_MIN 4.9406564584124654e-324
DBL_MIN 2.2250738585072014e-308
DBL_MAX 1.7976931348623157e+308
)";

constexpr std::string_view math_macros = R"(
INFINITY __builtin_bit_cast(float, 0x7F800000)
NAN __builtin_bit_cast(float, 0x7FC00000)
HUGE_VALF INFINITY
HUGE_VAL ((double)INFINITY)
M_E 2.718281828459045
M_LOG2E 1.4426950408889634
M_LOG10E 0.4342944819032518
M_LN2 0.6931471805599453
M_LN10 2.302585092994046
M_PI 3.141592653589793
M_PI_2 1.5707963267948966
M_PI_4 0.7853981633974483
M_1_PI 0.3183098861837907
M_2_PI 0.6366197723675814
M_2_SQRTPI 1.1283791670955126
M_SQRT2 1.4142135623730951
M_SQRT1_2 0.7071067811865476
)";

constexpr std::string_view math_names =
    "abs acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs "
    "fdim "
    "floor fma fmax fmin fmod frexp hypot ilogb isfinite isinf isnan ldexp lgamma llrint llround log log10 "
    "log1p log2 logb lrint lround modf nan nearbyint nextafter pow remainder remquo rint round scalbn "
    "signbit "
    "sin sinh sqrt tan tanh tgamma trunc ceilf cosf expf fabsf floorf fmaf fmaxf fminf fmodf logf powf "
    "roundf "
    "sinf sqrtf tanf tanhf";

constexpr std::string_view string_text = R"(
#include <stddef.h>
inline __device__ size_t strlen(const char* __text) {
  size_t __length = 0;
  while (__text[__length]) ++__length;
  return __length;
}
inline __device__ int memcmp(const void* __a, const void* __b, size_t __count) {
  for (size_t __i = 0; __i < __count; ++__i)
    if (int __gap = ((const unsigned char*)__a)[__i] - ((const unsigned char*)__b)[__i]) return __gap;
  return 0;
}
inline __device__ int strcmp(const char* __a, const char* __b) { return memcmp(__a, __b, strlen(__a) + 1); }
)";

constexpr std::string_view with_stddef = "#include <stddef.h>\n";

constexpr std::array c_headers{
    CHeader{.name = "assert"},
    CHeader{.name = "stdbool"},
    CHeader{.name = "stddef",
            .text = "typedef decltype((char*)0 - (char*)0) ptrdiff_t;\n",
            .macros = "NULL 0\noffsetof(T,M) ((size_t)__INTADDR__(&((T*)0)->M))",
            .std_names = "size_t ptrdiff_t"},
    CHeader{.name = "stdint", .text = stdint_text, .macros = stdint_macros, .std_names = stdint_names},
    CHeader{.name = "inttypes", .text = "#include <cstdint>\n", .macros = inttypes_macros},
    CHeader{.name = "limits", .macros = limits_macros},
    CHeader{.name = "float", .macros = float_macros},
    CHeader{.name = "math", .macros = math_macros, .std_names = math_names},
    CHeader{.name = "stdio", .text = with_stddef, .std_names = "size_t printf"},
    CHeader{.name = "stdlib", .text = with_stddef, .std_names = "size_t malloc free abs labs llabs"},
    CHeader{.name = "string", .text = string_text, .std_names = "size_t memcpy memset memcmp strlen strcmp"},
    CHeader{.name = "time", .text = with_stddef, .std_names = "clock clock_t"},
};

/// The real ones declare the host's API, which a kernel cannot call.
constexpr std::string_view cuda_header = R"(
#include <stdint.h>
#include <stdlib.h>
#ifndef CUDA_VERSION
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#endif
)";

/// Under nvcc these come with every unit, so kernels that include it count on them.
constexpr std::string_view runtime_header = R"(
#include <limits.h>
#include <math.h>
#ifndef CUDART_VERSION
#define CUDART_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#endif
)";

std::string guarded(std::string_view name, std::string_view text) {
  return fmt::format("#ifndef __hotgraph_{0}\n#define __hotgraph_{0}\n{1}#endif\n", name, text);
}

std::string c_form(const CHeader& header) {
  std::string text{header.text};
  for (const std::string_view macro : split(header.macros, '\n'))
    text += fmt::format("#ifndef {}\n#define {}\n#endif\n", leading_word(macro), macro);
  return guarded(header.name, text);
}

std::string cpp_form(const CHeader& header) {
  std::string text = fmt::format("#include <{}.h>\nnamespace std {{\n", header.name);
  for (const std::string_view name : split(header.std_names, ' ')) text += fmt::format("using ::{};\n", name);
  return text + "}\n";
}

std::map<std::string, std::string> make_headers() {
  std::map<std::string, std::string> headers{{"cuda.h", std::string{cuda_header}},
                                             {"cuda_runtime.h", std::string{runtime_header}},
                                             {"cuda_runtime_api.h", std::string{runtime_header}},
                                             {"device_launch_parameters.h", ""}};
  for (const CHeader& header : c_headers) {
    headers[fmt::format("{}.h", header.name)] = c_form(header);
    headers[fmt::format("c{}", header.name)] = cpp_form(header);
  }
  return headers;
}

}  // namespace

const std::map<std::string, std::string>& builtin_headers() {
  static const std::map<std::string, std::string> headers = make_headers();
  return headers;
}

}  // namespace hotgraph::jit
