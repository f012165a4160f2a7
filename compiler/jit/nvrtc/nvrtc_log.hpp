#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotgraph::jit {

/// One error or warning of NVRTC's.
struct LogMessage {
  bool is_error{};
  std::string file{};  ///< Empty for one about an option, or from the assembler.
  int line{};
  int column{};  ///< From 1, in bytes; 0 when unknown.
  std::string text{};
  std::string source_line{};
  std::vector<std::string> notes{};  ///< Candidates, and the chain of instantiations.
  bool is_at_end{};                  ///< It has no file, and is about the end of the unit.

  /// The name expression that it is about; empty when it is about the program.
  [[nodiscard]] std::string_view name_expression() const;
};

[[nodiscard]] std::vector<LogMessage> parse_log(std::string_view log);

}  // namespace hotgraph::jit
