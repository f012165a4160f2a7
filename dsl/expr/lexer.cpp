#include "dsl/expr/lexer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "dsl/text.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::dsl {
namespace {

constexpr std::array<std::string_view, 10> two_character_symbols{
    "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};

bool is_operator_word(std::string_view word) { return word == "and" || word == "or" || word == "not"; }

std::optional<Value> literal_word(std::string_view word) {
  if (word == "true" || word == "True" || word == "TRUE") return true;
  if (word == "false" || word == "False" || word == "FALSE") return false;
  if (word == ".inf" || word == ".Inf" || word == ".INF") return std::numeric_limits<double>::infinity();
  if (word == ".nan" || word == ".NaN" || word == ".NAN") return std::numeric_limits<double>::quiet_NaN();
  return std::nullopt;
}

/// `text`'s first character and the letters and digits that follow it.
std::string_view leading_word(std::string_view text) {
  return {text.begin(), std::find_if_not(text.begin() + 1, text.end(), continues_word)};
}

int base_of(std::string_view number) {
  if (number.size() < 2 || number[0] != '0') return 10;
  if (number[1] == 'x' || number[1] == 'X') return 16;
  if (number[1] == 'o' || number[1] == 'O') return 8;
  return number[1] == 'b' || number[1] == 'B' ? 2 : 10;
}

/// Takes in trailing letters too, so that `2x` is one bad number.
std::string_view leading_number(std::string_view text) {
  const bool decimal = base_of(text) == 10;
  std::size_t end = 1;
  for (; end < text.size(); ++end) {
    const bool signs_exponent =
        decimal && (text[end] == '+' || text[end] == '-') && (text[end - 1] == 'e' || text[end - 1] == 'E');
    if (!continues_word(text[end]) && text[end] != '.' && !signs_exponent) break;
  }
  return text.substr(0, end);
}

std::string_view leading_symbol(std::string_view text) {
  if (std::ranges::find(two_character_symbols, text.substr(0, 2)) != two_character_symbols.end()) {
    return text.substr(0, 2);
  }
  return {text.begin(), std::find_if_not(text.begin() + 1, text.end(), continues_character)};
}

/// An underscore counts as a separator only between two digits; any other stays, and spoils the number.
std::string without_separators(std::string_view digits, int base) {
  const auto digit_at = [&](std::size_t k) {
    return k < digits.size() && (is_digit(digits[k]) || (base == 16 && digits[k] != '_'));
  };
  std::string result;
  for (std::size_t k = 0; k < digits.size(); ++k) {
    if (digits[k] != '_' || k == 0 || !digit_at(k - 1) || !digit_at(k + 1)) result += digits[k];
  }
  return result;
}

template <class Number, class... Base>
std::errc parse_whole(std::string_view digits, Number& number, Base... base) {
  const char* const end = digits.data() + digits.size();
  const auto result = std::from_chars(std::to_address(digits.begin()), end, number, base...);
  return result.ptr == end ? result.ec : std::errc::invalid_argument;
}

}  // namespace

bool is_keyword(std::string_view word) { return is_operator_word(word) || literal_word(word); }

Lexer::Lexer(std::string_view text, const Position& position)
    : text_(text), position_(position), next_(scan(0)) {}

Token Lexer::take() {
  taken_end_ = next_.begin + static_cast<std::uint32_t>(next_.text.size());
  return std::exchange(next_, scan(taken_end_));
}

bool Lexer::accept(std::string_view symbol) {
  if (next_.kind != Token::Kind::symbol || next_.text != symbol) return false;
  take();
  return true;
}

void Lexer::fail_at(const Token& token, std::string_view problem, std::string hint) const {
  const std::string_view whole = trim(text_);
  fail(position_within(position_, text_, token.begin, token.begin + token.text.size()),
       token.text == whole ? std::string{problem} : fmt::format("{} in {}", problem, quote(whole)),
       std::move(hint));
}

Token Lexer::scan(std::size_t from) const {
  while (from < text_.size() && is_space(text_[from])) ++from;
  const auto begin = static_cast<std::uint32_t>(from);
  const std::string_view rest = text_.substr(from);
  if (rest.empty()) return {Token::Kind::end, rest, begin};
  if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
    return read_number({Token::Kind::literal, leading_number(rest), begin});
  }
  if (starts_word(rest[0]) || rest[0] == '.') {
    const std::string_view word = leading_word(rest);
    if (const auto literal = literal_word(word)) return {Token::Kind::literal, word, begin, *literal};
    if (rest[0] != '.')
      return {is_operator_word(word) ? Token::Kind::symbol : Token::Kind::name, word, begin};
  }
  return {Token::Kind::symbol, leading_symbol(rest), begin};
}

Token Lexer::read_number(Token token) const {
  const int base = base_of(token.text);
  std::string digits = without_separators(token.text.substr(base == 10 ? 0 : 2), base);
  const bool is_float = base == 10 && !std::ranges::all_of(digits, is_digit);
  std::errc status{};
  if (is_float) {
    if (digits.back() == 'f' || digits.back() == 'F') digits.pop_back();
    double number = 0;
    status = parse_whole(digits, number);
    token.literal = number;
  } else {
    std::uint64_t number = 0;
    status = parse_whole(digits, number, base);
    token.literal = number;
  }
  if (status == std::errc::result_out_of_range) {
    fail_at(token,
            fmt::format("{} does not fit a 64-bit {}", quote(token.text), is_float ? "float" : "integer"));
  }
  if (status != std::errc{}) {
    fail_at(token, fmt::format("{} is not a number", quote(token.text)),
            "numbers look like 10, 1_000, 0x10, 2.5, 1e6 or 0.5f");
  }
  return token;
}

}  // namespace hotgraph::dsl
