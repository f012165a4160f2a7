#pragma once

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/support/position.hpp"

namespace hotgraph::jit {

struct PackedCode;

/// What a generated kernel computes and which parameters it takes; see docs/internals/packs.md.
using KernelDescription = std::map<std::string, std::string>;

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

/// How nodes give a kernel its arguments. What its signature cannot answer takes a further compile.
struct KernelUse {
  bool needs_declaration{};  ///< For the names of its parameters and their enumerators.
  /// If it has more parameters, their default arguments are read.
  std::size_t fewest_arguments = std::numeric_limits<std::size_t>::max();

  /// A use that covers both.
  [[nodiscard]] KernelUse with(const KernelUse& other) const {
    return {needs_declaration || other.needs_declaration, std::min(fewest_arguments, other.fewest_arguments)};
  }
  friend bool operator==(const KernelUse&, const KernelUse&) = default;
};

/// How the pipeline gives a variable its value.
struct VariableUse {
  bool needs_enumerators{};  ///< Reading them takes a further compile.

  friend bool operator==(const VariableUse&, const VariableUse&) = default;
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
  std::map<std::string, KernelUse> kernels{};
  /// C++ names of `__constant__` and `__device__` variables to look for.
  std::map<std::string, VariableUse> variables{};
  /// For a pipeline from a pack: where its code is looked for first.
  std::shared_ptr<const PackedCode> pack{};
  /// What a pack knows a user's module by: `m`, or `lib.yaml:m` if it is imported, whichever node calls that
  /// file.
  std::string declaration{};
  KernelDescription computes{};  ///< Of a generated kernel that is looked for there.
};

}  // namespace hotgraph::jit
