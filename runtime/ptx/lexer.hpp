#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/ptx/types.hpp"

namespace hotgraph::ptx {

/// PTX that is malformed or that we cannot run. The loader turns it into an `InputError`.
struct PtxError {
  std::string reason;
};

struct Token {
  enum class Kind : std::uint8_t { end, name, directive, number, string, symbol };

  Kind kind{};
  std::string_view text{};  ///< A directive keeps its dot, and a string its quotes.
  int line{};
};

/// Splits PTX into tokens, one ahead. A dot always starts a new token: `ld.u32` is `ld` and `.u32`.
/// Whatever does not find what it expects throws `PtxError`.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  [[nodiscard]] const Token& peek();
  [[nodiscard]] bool at(Token::Kind kind) { return peek().kind == kind; }
  [[nodiscard]] int line() const { return line_; }

  /// The text from the start of `first` to the end of the latest token that was taken.
  [[nodiscard]] std::string_view since(std::string_view first) const {
    return {std::to_address(first.begin()), consumed_end_};
  }
  Token next();
  /// Skips one token, or from `(` or `{` through the matching bracket.
  void skip();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view name();
  std::string string();
  /// With an optional minus sign.
  Literal literal();
  /// An integer from 0 to `most`.
  std::uint64_t count(std::uint64_t most);
  /// The sum of any `+ N` and `- N` that follow.
  std::uint64_t displacement();

  [[noreturn]] void expected(std::string_view what);

 private:
  void skip_blanks();
  void advance(std::size_t length);
  [[nodiscard]] std::size_t word_length() const;
  [[nodiscard]] std::size_t number_length() const;
  [[nodiscard]] std::size_t string_length() const;
  Token scan();

  std::string_view rest_;
  const char* consumed_end_ = nullptr;
  int line_ = 1;
  Token ahead_;
  bool scanned_ = false;
};

/// `text` for a message: on one line, without control characters, and cut short when it is long.
[[nodiscard]] std::string excerpt(std::string_view text);

}  // namespace hotgraph::ptx
