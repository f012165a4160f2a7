#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/ptx/unit.hpp"

namespace hotgraph::merge {

/// Replacements in a text, each given as a view into it.
class TextEdits {
 public:
  explicit TextEdits(std::string_view text) : text_(text) {}

  /// Two parts must be the same, in which case the later replacement holds, or apart.
  void replace(std::string_view part, std::string with) {
    edits_[part.data()] = {part.size(), std::move(with)};
  }
  [[nodiscard]] std::string result() const;

 private:
  std::string_view text_;
  std::map<const char*, std::pair<std::size_t, std::string>> edits_;
};

using Renames = std::map<std::string, std::string, std::less<>>;

/// Replaces whole names, and drops `.loc` lines. A special register is named with its axis: `%tid.x`.
[[nodiscard]] std::string rename(std::string_view ptx, const Renames& renames);

/// A unit with one kernel of `unit`, and the functions and variables that it reaches. Nothing if the kernel
/// is not there. A variable keeps its initial value, but no address in it.
[[nodiscard]] std::optional<std::string> extract_kernel(const ptx::TranslationUnit& unit,
                                                        std::string_view kernel);

/// The declaration of a variable outside any function.
[[nodiscard]] std::string declare(const ptx::Declaration& variable);

/// The first lines of a unit.
[[nodiscard]] std::string ptx_header(std::string_view version, std::string_view target);
[[nodiscard]] std::string_view ptx_version(const ptx::TranslationUnit& unit);

}  // namespace hotgraph::merge
