#include "compiler/jit/slice/prelude.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>
#include <map>
#include <set>

#include "compiler/jit/nvrtc/includes.hpp"
#include "compiler/jit/text.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::jit::slice {
namespace {

constexpr std::string_view platform_macros = R"(
#define __NVCC__ 1
#define __NVCC_DIAG_PRAGMA_SUPPORT__ 1
#define __linux__ 1
#define __linux 1
#define __gnu_linux__ 1
#define __unix__ 1
#define __unix 1
#define __ELF__ 1
#define __LP64__ 1
#define _LP64 1
#define _GNU_SOURCE 1
#define __STDC__ 1
#define __SIZEOF_POINTER__ 8
#define __SIZEOF_INT128__ 16
#define __ORDER_LITTLE_ENDIAN__ 1234
#define __ORDER_BIG_ENDIAN__ 4321
#define __BYTE_ORDER__ 1234
#define __GNUC_MINOR__ 1
#define __GNUC_PATCHLEVEL__ 0
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647
#define CLOCKS_PER_SEC 1000000L
)"
#ifdef __aarch64__
                                             "#define __aarch64__ 1\n";
#else
                                             "#define __x86_64__ 1\n#define __amd64__ 1\n";
#endif

constexpr std::string_view common_declarations = R"(
#include <stddef.h>
#include <stdint.h>
#include <float.h>
#include <limits.h>
#include <math.h>
typedef unsigned char u_char, u_int8_t;
typedef unsigned short ushort, u_short, u_int16_t;
typedef unsigned uint, u_int, u_int32_t;
typedef unsigned long ulong, u_long, u_int64_t;
typedef long ssize_t, off_t;
typedef long long time_t;
namespace std { typedef decltype(nullptr) nullptr_t; }
namespace __hotgraph {
template <class...> struct __never { enum { __value_ = 0 }; };
template <class... _T> struct __host_only {
  static_assert(__never<_T...>::__value_, "device code depends on a class of the host's C++ library");
};
template <class _T, class = decltype(_T() % 1)> __device__ double __real(_T*);
__device__ float __real(float*);
__device__ double __real(double*);
template <class... _T> using __promoted = decltype((__real((_T*)0) * ...));
}
)";

constexpr std::string_view unary_math =
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor ilogb isfinite "
    "isinf isnan "
    "lgamma llrint llround log log10 log1p log2 logb lrint lround nearbyint rint round signbit sin sinh sqrt "
    "tan tanh "
    "tgamma trunc";
constexpr std::string_view binary_math = "atan2 copysign fdim fmax fmin fmod hypot nextafter remainder";
constexpr std::string_view other_math = "fma frexp ldexp modf nan pow remquo scalbn";
constexpr std::string_view c_names =
    "abs labs llabs size_t ptrdiff_t printf malloc free memcpy memset memcmp strlen strcmp clock clock_t "
    "time_t FILE";
constexpr std::string_view host_templates =
    "basic_istream basic_ostream basic_string complex deque function list map multimap priority_queue queue "
    "set "
    "shared_ptr stack tuple unique_ptr unordered_map unordered_set valarray vector";
constexpr std::string_view host_classes =
    "fstream ifstream istream istringstream mt19937 mutex ofstream ostream ostringstream string stringstream "
    "thread";

/// The headers of libcu++, and the prefixes of the names that behave in them as in the host's library.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> portable_names{{
    {"type_traits",
     "is_ add_ remove_ make_signed make_unsigned enable_if conditional decay common_type integral_constant "
     "bool_constant "
     "true_type false_type void_t underlying_type invoke_result alignment_of conjunction disjunction "
     "negation"},
    {"utility",
     "declval pair make_pair index_sequence integer_sequence make_index_sequence make_integer_sequence"},
    {"array", "array"},
    {"functional", "plus minus multiplies divides negate less greater equal_to not_equal_to"},
}};

/// Definitions in `std`, by name.
const std::map<std::string_view, std::string_view> library_definitions{
    {"min",
     "template <class _T> __device__ constexpr const _T& min(const _T& __a, const _T& __b) { return __b < "
     "__a ? __b : __a; }"},
    {"max",
     "template <class _T> __device__ constexpr const _T& max(const _T& __a, const _T& __b) { return __a < "
     "__b ? __b : __a; }"},
    {"clamp",
     "template <class _T> __device__ constexpr const _T& clamp(const _T& __v, const _T& __a, const _T& __b) "
     "{\n"
     "  return __v < __a ? __a : __b < __v ? __b : __v;\n}"},
    // libcu++ also knows `__half`, for which the host's library gives zeros.
    {"numeric_limits",
     "template <class _T> struct numeric_limits : "
     "cuda::std::conditional_t<cuda::std::is_arithmetic<_T>::value,\n"
     "    cuda::std::numeric_limits<_T>, __hotgraph::__host_only<_T>> {};"},
};

/// Global declarations, by the name that needs them.
const std::map<std::string_view, std::string_view> global_definitions{
    {"cudaGraphSetConditional",
     "extern \"C\" __device__ void cudaGraphSetConditional(cudaGraphConditionalHandle, unsigned);"},
    {"cudaGridDependencySynchronize",
     "inline __device__ void cudaGridDependencySynchronize() { asm volatile(\"griddepcontrol.wait;\" ::: "
     "\"memory\"); }"},
    {"cudaTriggerProgrammaticLaunchCompletion",
     "inline __device__ void cudaTriggerProgrammaticLaunchCompletion() { asm "
     "volatile(\"griddepcontrol.launch_dependents;\"); }"},
    {"FILE", "typedef struct _IO_FILE FILE;"},
    {"strlen", "#include <string.h>"},
    {"strcmp", "#include <string.h>"},
    {"memcmp", "#include <string.h>"},
    // NVRTC has a `pow(float, int)`, which C++11 removed in favour of `double` arithmetic. So calls go to
    // this one.
    {"__hotgraph_pow",
     R"(inline __device__ float __hotgraph_pow(float __a, float __b) { return powf(__a, __b); }
inline __device__ double __hotgraph_pow(double __a, double __b) { return pow(__a, __b); }
template <class _A, class _B, class _R = __hotgraph::__promoted<_A, _B>>
inline __device__ _R __hotgraph_pow(_A __a, _B __b) { return __hotgraph_pow((_R)__a, (_R)__b); })"},
};

/// `thrust/complex.h` converts to `std::complex` and prints to streams, in functions that nothing here can
/// call.
constexpr std::string_view thrust_complex = R"(
#include <thrust/detail/config.h>
#undef _CCCL_HOST
#define _CCCL_HOST __device__
#include <thrust/complex.h>
)";

std::string host_form_of(const std::string& header) {
  std::string text =
      replace_all(replace_all(builtin_headers().at(header), "long long", "long"), "\"ll", "\"l");
  if (header != "stdint.h") return text;
  // glibc's fast types of 16 and 32 bits have 64.
  for (const char* fast : {", int_fast16_t", ", uint_fast16_t", ", int_fast32_t", ", uint_fast32_t"})
    text = replace_all(text, fast, "");
  text = replace_all(text, " int_fast64_t", " int_fast16_t, int_fast32_t, int_fast64_t");
  text = replace_all(text, " uint_fast64_t", " uint_fast16_t, uint_fast32_t, uint_fast64_t");
  return replace_all(text, "LL", "L");
}

bool is_sized_integer(std::string_view name) {
  consume(name, "u");
  return name.ends_with("_t") &&
         starts_with_any(name, "int8 int16 int32 int64 int_least int_fast intptr intmax");
}

class PreludeWriter {
 public:
  PreludeWriter(const std::vector<Declaration>& declarations, Program& program) : program_(program) {
    for (const Declaration& declaration : declarations) {
      if (declaration.parent == no_token && declaration.outermost != "std")
        declared_.insert(declaration.names.begin(), declaration.names.end());
    }
  }

  void read(const TokenList& code) {
    for (std::size_t at = 0; at < code.size(); ++at) {
      const std::string_view word = code[at].text;
      if (!is_identifier(word)) continue;
      words_.insert(word);
      const auto before = [&](std::size_t count) { return at >= count ? code[at - count].text : ""; };
      uses_namespace_std_ = uses_namespace_std_ || (word == "std" && before(1) == "namespace");
      const bool is_qualified = before(1) == "::" && before(2) == "std" && before(4) != "cuda";
      const bool is_template = at + 1 < code.size() && code[at + 1] == "<" && !is_among(word, "min max");
      const bool is_bare =
          uses_namespace_std_ && !declared_.contains(word) && !is_among(before(1), ". -> ::");
      if (is_qualified || (is_bare && (is_template || is_among(word, host_classes)))) std_names_.insert(word);
    }
  }

  std::string write() {
    const bool has_complex = words_.contains("thrust") && words_.contains("complex");
    if (has_complex) {
      std_names_.erase("complex");
      std_names_.insert({"basic_istream", "basic_ostream"});
      in_std_ += "template <class> class complex;\n";
    }
    for (const std::string_view word : words_) declare_global(word);
    if (words_.contains("complex") && words_.contains("__hotgraph_pow") && !declared_.contains("pow"))
      globals_ +=
          "template <class... _T> __device__ auto __hotgraph_pow(_T... __x) { return pow(__x...); }\n";
    for (const std::string_view name : std_names_) declare_in_std(name);
    if (words_.contains("thrust"))
      includes_.insert({"thrust/functional.h", "thrust/pair.h", "thrust/tuple.h"});
    if (words_.contains("__int128") || words_.contains("__int128_t") || words_.contains("__uint128_t"))
      program_.options.emplace_back("--device-int128");

    std::string text{common_declarations};
    for (const std::string& header : includes_) text += fmt::format("#include <{}>\n", header);
    text += fmt::format("{}namespace std {{\n{}}}\n", globals_, in_std_);
    if (!has_complex) return text;
    program_.options.emplace_back("-default-device");
    for (const char* header : {"complex", "sstream", "thrust/detail/complex/stream.h"})
      program_.headers[header] = "";
    return text.append(thrust_complex);
  }

 private:
  void declare_global(std::string_view word) {
    if (const auto found = global_definitions.find(word);
        found != global_definitions.end() && !declared_.contains(word))
      globals_.append(found->second) += '\n';
    // The host's <cmath> takes integers, and mixed types.
    if (is_among(word, unary_math)) {
      globals_ += fmt::format(
          "template <class _T, class = decltype(__hotgraph::__promoted<_T>(), _T() % 1)>\n"
          "inline __device__ auto {0}(_T __x) {{ return {0}((double)__x); }}\n",
          word);
    } else if (is_among(word, binary_math)) {
      globals_ += fmt::format(
          "template <class _A, class _B, class _R = __hotgraph::__promoted<_A, _B>>\n"
          "inline __device__ _R {0}(_A __a, _B __b) {{ return {0}((_R)__a, (_R)__b); }}\n",
          word);
    }
  }

  void declare_in_std(std::string_view name) {
    const auto is_math = [](std::string_view word) {
      return is_among(word, unary_math) || is_among(word, binary_math) || is_among(word, other_math);
    };
    if (is_math(name) || (name.ends_with('f') && is_math(name.substr(0, name.size() - 1))) ||
        is_among(name, c_names) || is_sized_integer(name) || name == "__hotgraph_pow") {
      in_std_ += fmt::format("using ::{};\n", name);
    } else if (const auto found = library_definitions.find(name); found != library_definitions.end()) {
      if (name == "numeric_limits") includes_.insert({"cuda/std/limits", "cuda/std/type_traits"});
      in_std_.append(found->second) += '\n';
    } else if (is_among(name, host_templates)) {
      in_std_ +=
          fmt::format("template <class... _T> class {} : __hotgraph::__host_only<_T...> {{}};\n", name);
    } else if (is_among(name, host_classes)) {
      in_std_ += fmt::format("typedef __hotgraph::__host_only<struct __{0}> {0};\n", name);
    } else {
      for (const auto& [header, prefixes] : portable_names) {
        if (!starts_with_any(name, prefixes)) continue;
        includes_.insert("cuda/std/" + std::string{header});
        in_std_ += fmt::format("using cuda::std::{};\n", name);
      }
    }
  }

  Program& program_;
  std::set<std::string_view> declared_, words_, std_names_;
  std::set<std::string> includes_;
  std::string globals_, in_std_;
  bool uses_namespace_std_ = false;
};

}  // namespace

std::string nvcc_macros(int gcc_version) {
  std::string text =
      fmt::format("{0}#define __GNUC__ {1}\n#define __GNUG__ {1}\n", platform_macros, gcc_version);
  for (const char* header : {"stddef.h", "limits.h", "math.h"}) text += builtin_headers().at(header);
  return text;
}

std::string macros_of_host_header(std::string_view name) {
  if (is_among(name, "float.h cfloat")) return builtin_headers().at("float.h");
  if (is_among(name, "inttypes.h cinttypes")) return host_form_of("stdint.h") + host_form_of("inttypes.h");
  return is_among(name, "stdint.h cstdint") ? host_form_of("stdint.h") : "";
}

std::string prepare_for_nvrtc(TokenList& code, const std::vector<TokenList>& expressions,
                              const std::vector<Declaration>& declarations, Program& program) {
  static const std::map<std::string_view, std::string_view> spellings{{"register", ""},
                                                                      {"__asm__", "asm"},
                                                                      {"__asm", "asm"},
                                                                      {"__volatile__", "volatile"},
                                                                      {"__extension__", ""}};
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (const auto found = spellings.find(code[at].text); found != spellings.end())
      code[at].text = found->second;
    if (code[at] != "pow" || at + 1 == code.size() || code[at + 1] != "(") continue;
    if (at > 0 && code[at - 1] == "void") continue;  // A kernel keeps its name.
    const bool is_librarys =
        at >= 4 && code[at - 1] == "::" && (code[at - 2] == "thrust" || code[at - 4] == "cuda");
    if (!is_librarys) code[at].text = "__hotgraph_pow";
  }
  PreludeWriter writer{declarations, program};
  writer.read(code);
  for (const TokenList& expression : expressions) writer.read(expression);
  return writer.write();
}

void use_host_integer_types(Program& program, const std::vector<std::filesystem::path>& toolkit) {
  for (const char* header : {"stdint.h", "inttypes.h"}) program.headers[header] = host_form_of(header);
  for (const char* header : {"cuda/std/cstdint", "cuda/std/detail/libcxx/include/cstdint",
                             "cuda_awbarrier_helpers.h", "cuda_pipeline_helpers.h"}) {
    const auto folder =
        std::ranges::find_if(toolkit, [&](const auto& path) { return is_file(path / header); });
    if (folder == toolkit.end()) continue;
    // Their own typedefs go, and so do macros that would differ from ours.
    std::string& text = program.headers[header] = "#include <stdint.h>\n";
    const std::string original = read_file(*folder / header);
    for (const std::string_view line : split(original, '\n')) {
      const std::vector<std::string_view> words = split(line, ' ');
      const bool is_alias =
          words.size() > 2 && ((words[0] == "using" && is_sized_integer(words[1])) ||
                               (words[0] == "typedef" && is_sized_integer(leading_word(words.back()))));
      const bool is_repeat =
          words.size() > 2 && words[1] == "define" &&
          contains(program.headers["stdint.h"], fmt::format("#ifndef {}\n", leading_word(words[2])));
      if (!is_alias && !is_repeat) text.append(line) += '\n';
    }
  }
}

}  // namespace hotgraph::jit::slice
