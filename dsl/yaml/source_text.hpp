#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/position.hpp"

namespace hotgraph::dsl {

/// A decoded file, addressed by byte offset as yaml-cpp's marks are.
class SourceText {
 public:
  SourceText(std::string name, std::string text);

  [[nodiscard]] std::string_view text() const { return file_->text(); }
  /// Zero past the end.
  [[nodiscard]] char at(std::size_t offset) const { return offset < text().size() ? text()[offset] : '\0'; }
  [[nodiscard]] Position position(std::size_t offset, std::size_t length = 1) const;

  [[nodiscard]] std::size_t line_start(std::size_t offset) const;
  /// The offset of the next line feed, or the size of the text.
  [[nodiscard]] std::size_t line_end(std::size_t offset) const;
  /// The spaces that start the line.
  [[nodiscard]] std::size_t indentation(std::size_t offset) const;
  /// Skips white space and comments.
  [[nodiscard]] std::size_t next_token(std::size_t offset) const;
  /// The offset of the quote that closes the one at `opening`, or `npos`.
  [[nodiscard]] std::size_t closing_quote(std::size_t opening) const;

 private:
  [[nodiscard]] std::size_t line_index(std::size_t offset) const;

  std::shared_ptr<const SourceFile> file_;
  std::vector<std::size_t> line_starts_{0};
};

/// Turns UTF-8, UTF-16 or UTF-32, with any line ends, into UTF-8 with line feeds and no byte-order mark.
/// Throws `PipelineError` at the first byte that is not text.
[[nodiscard]] SourceText decode(std::string name, std::string bytes);

}  // namespace hotgraph::dsl
