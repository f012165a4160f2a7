#pragma once

#include <cstddef>
#include <string>

#include "dsl/yaml/source_text.hpp"
#include "hotgraph/error.hpp"

// yaml-cpp reports where it stopped, in its own terms. These functions turn that into a diagnostic about the
// author's mistake.

namespace hotgraph::dsl {

struct ParserStop {
  std::size_t offset{};
  std::string reason{};  ///< In yaml-cpp's words.
  /// Where to start looking for the cause. It lies outside any quotes and brackets.
  std::size_t suspect{};
};

[[nodiscard]] Diagnostic explain(const SourceText& source, const ParserStop& stop);

/// For text at `offset` that follows the first document.
[[nodiscard]] Diagnostic explain_leftover(const SourceText& source, std::size_t offset);
[[nodiscard]] Diagnostic unclosed_quote(const SourceText& source, std::size_t opening);
/// For a value inside brackets, starting at `begin`, that YAML cut short at `cut`.
[[nodiscard]] Diagnostic needs_quotes(const SourceText& source, std::size_t begin, std::size_t cut);
[[nodiscard]] Diagnostic too_deep(const Position& where);
[[nodiscard]] Diagnostic too_many_values(const Position& where);

}  // namespace hotgraph::dsl
