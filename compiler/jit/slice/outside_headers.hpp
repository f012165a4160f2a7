#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace hotgraph::jit::slice {

/// What becomes of an `#include` that does not name a file of the user's.
enum class HeaderRole : std::uint8_t {
  missing,
  host,  ///< Left out: the C and C++ libraries, POSIX, Thrust, and CUDA's runtime, which NVRTC has built in.
  device,   ///< Left to NVRTC: `cuda_fp16.h`, libcu++ and the like.
  library,  ///< Read like the user's own, for its types and macros: `cuda.h`, `cublas_v2.h` and the like.
};

/// The toolkit's and the system's headers, and the macros that those in use might define.
class OutsideHeaders {
 public:
  /// Starts with those that nvcc includes in every unit.
  explicit OutsideHeaders(std::vector<std::filesystem::path> toolkit);

  [[nodiscard]] HeaderRole role_of(const std::string& name) const;
  /// Empty when the toolkit has no such header.
  [[nodiscard]] std::filesystem::path find_in_toolkit(const std::string& name) const;

  /// Notes the macros of a header and of all that it could include. Returns false when one of the system's
  /// has device code, so that it cannot be left out.
  bool add(const std::string& name);

  [[nodiscard]] bool toolkit_may_define(std::string_view macro) const {
    return toolkit_macros_.contains(std::string{macro});
  }
  [[nodiscard]] bool toolkit_tests(std::string_view macro) const {
    return tested_macros_.contains(std::string{macro});
  }
  /// The host compiler's own macros count too.
  [[nodiscard]] bool host_may_define(std::string_view macro) const;

  /// That of the newest GCC whose headers are installed.
  [[nodiscard]] int gcc_version() const { return gcc_version_; }

 private:
  bool scan(const std::filesystem::path& file, bool is_toolkit, std::vector<std::string>& names);

  std::vector<std::filesystem::path> toolkit_;
  std::vector<std::filesystem::path> system_;
  int gcc_version_ = 12;
  std::unordered_set<std::string> seen_;
  std::unordered_set<std::string> toolkit_macros_;
  std::unordered_set<std::string> tested_macros_;
  std::unordered_set<std::string> system_macros_;
  bool lacks_a_header_ = false;
};

}  // namespace hotgraph::jit::slice
