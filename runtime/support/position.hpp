#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace hotgraph {

/// A text file as it was read, kept so that later errors can quote it.
class SourceFile {
 public:
  SourceFile(std::string name, std::string text);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& text() const { return text_; }
  /// Counted from 1, without its line end; empty when there is no such line.
  [[nodiscard]] std::string_view line(int number) const;

 private:
  std::string name_;
  std::string text_;
  std::vector<std::size_t> line_starts_;
};

/// Where something was written. What was built in code has no file.
struct Position {
  std::shared_ptr<const SourceFile> file{};
  int line{};    ///< From 1.
  int column{};  ///< From 1, in bytes.
  int length{};
};

}  // namespace hotgraph
