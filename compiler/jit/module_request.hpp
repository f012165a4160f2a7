#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/support/position.hpp"

namespace hotgraph::jit {

/// One translation unit: a `.cu`, `.ptx`, `.cubin` or `.fatbin` file, or inline CUDA C++.
struct UnitRequest {
  std::filesystem::path file{};  ///< Empty for inline source.
  std::string source{};
  /// Where the pipeline names the file, or where the inline source's first line starts.
  Position position{};
  /// Whether line `k` of `source` is `k` lines below `position`, at the same column, so that errors can point
  /// into the YAML. True for a `|` block and for a single line.
  bool keeps_lines{};
  /// Library code to put before `source`, which must outlive the request. It is not scanned, so it must
  /// include no file, and define no variable or kernel.
  std::string_view prelude{};
};

struct ModuleRequest {
  std::string name{};
  Position position{};
  std::vector<UnitRequest> units{};
  std::filesystem::path directory{};  ///< Where inline source looks for its quoted includes.
  std::vector<std::pair<std::string, std::string>> defines{};
  std::vector<std::filesystem::path> include_dirs{};
  std::vector<std::string> options{};
  bool lto{};
  /// C++ names of kernels to look for (`ns::blur<float, 3>`). They may belong to other modules, so a name
  /// that is not found here is not an error.
  std::vector<std::string> kernels{};
  /// The kernels whose parameter names and enumerators are needed, which takes a further compile. With each
  /// is the fewest arguments that a node gives it: only if it takes more are its default arguments read.
  std::map<std::string, std::size_t> declarations{};
  /// C++ names of `__constant__` and `__device__` variables to look for.
  std::vector<std::string> variables{};
};

}  // namespace hotgraph::jit
