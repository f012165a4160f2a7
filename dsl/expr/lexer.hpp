#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "hotgraph/value.hpp"
#include "runtime/support/position.hpp"

namespace hotgraph::dsl {

struct Token {
  enum class Kind : std::uint8_t {
    end,
    literal,
    name,
    symbol,  ///< Punctuation, `and`, `or` or `not`; also any character that the language has no use for.
  };

  Kind kind{};
  std::string_view text{};
  std::uint32_t begin{};
  Value literal{};
};

/// Whether `word` means something in every expression, so that nothing can be named after it.
[[nodiscard]] bool is_keyword(std::string_view word);

/// Splits an expression into tokens. It refers to `text` and `position`, which must outlive it.
class Lexer {
 public:
  Lexer(std::string_view text, const Position& position);

  [[nodiscard]] const Token& peek() const { return next_; }
  Token take();
  /// Takes the next token if it is `symbol`.
  bool accept(std::string_view symbol);
  /// Where the token last taken ends.
  [[nodiscard]] std::uint32_t taken_end() const { return taken_end_; }

  /// Throws a `PipelineError` that points at `token` and quotes the whole expression.
  [[noreturn]] void fail_at(const Token& token, std::string_view problem, std::string hint = {}) const;

 private:
  [[nodiscard]] Token scan(std::size_t from) const;
  [[nodiscard]] Token read_number(Token token) const;

  std::string_view text_;
  const Position& position_;
  Token next_;
  std::uint32_t taken_end_ = 0;
};

}  // namespace hotgraph::dsl
