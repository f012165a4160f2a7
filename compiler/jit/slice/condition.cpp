#include "compiler/jit/slice/condition.hpp"

#include <algorithm>
#include <array>

#include "compiler/jit/text.hpp"

namespace hotgraph::jit::slice {
namespace {

struct Integer {
  std::uint64_t bits{};
  bool is_unsigned{};
  bool is_known = true;
};

constexpr Integer unknown_integer{.is_known = false};
constexpr int deepest_condition = 200;

Integer truth(bool value) { return {value ? 1U : 0U}; }

Integer read_literal(std::string_view text) {
  if (text.size() == 3 && text[0] == '\'') return {static_cast<std::uint64_t>(text[1])};
  std::string digits{text};
  std::erase(digits, '\'');
  text = digits;
  const int base = consume(text, "0x") || consume(text, "0X")   ? 16
                   : consume(text, "0b") || consume(text, "0B") ? 2
                   : text.starts_with('0')                      ? 8
                                                                : 10;
  std::uint64_t bits = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), bits, base);
  const std::string_view suffix = text.substr(end - text.data());
  if (error != std::errc{} || suffix.find_first_not_of("uUlL") != nowhere) return unknown_integer;
  return {bits, suffix.find_first_of("uU") != nowhere || bits >> 63U != 0};
}

/// 0 for anything but a binary operator.
int precedence_of(std::string_view symbol) {
  constexpr std::array levels{"|| or", "&& and",    "|",     "^",   "&",
                              "== !=", "< > <= >=", "<< >>", "+ -", "* / %"};
  const auto level =
      std::ranges::find_if(levels, [&](const char* symbols) { return is_among(symbol, symbols); });
  return level == levels.end() ? 0 : static_cast<int>(level - levels.begin()) + 1;
}

Integer combine(std::string_view symbol, Integer left, Integer right) {
  const bool is_or = is_among(symbol, "|| or"), is_and = is_among(symbol, "&& and");
  for (const Integer& side : {left, right}) {
    if ((is_or || is_and) && side.is_known && (side.bits != 0) == is_or) return truth(is_or);
  }
  if (!left.is_known || !right.is_known) return unknown_integer;
  if (is_or || is_and) return truth(is_and);

  const bool is_unsigned = left.is_unsigned || right.is_unsigned;
  const std::uint64_t a = left.bits, b = right.bits;
  const auto signed_a = static_cast<std::int64_t>(a), signed_b = static_cast<std::int64_t>(b);
  if (symbol == "<<" || symbol == ">>") {
    if (b > 63) return unknown_integer;
    if (symbol == "<<") return {a << b, left.is_unsigned};
    return {left.is_unsigned ? a >> b : static_cast<std::uint64_t>(signed_a >> b), left.is_unsigned};
  }
  if (is_among(symbol, "== != < > <= >=")) {
    const bool is_less = is_unsigned ? a < b : signed_a < signed_b;
    return truth(is_among(symbol, a == b ? "== <= >=" : is_less ? "!= < <=" : "!= > >="));
  }
  if (symbol == "/" || symbol == "%") {
    if (b == 0 || (signed_b == -1 && a == std::uint64_t{1} << 63U)) return unknown_integer;
    const std::uint64_t quotient = is_unsigned ? a / b : static_cast<std::uint64_t>(signed_a / signed_b);
    return {symbol == "/" ? quotient : a - quotient * b, is_unsigned};
  }
  if (is_among(symbol, "+ - *")) return {symbol == "+" ? a + b : symbol == "-" ? a - b : a * b, is_unsigned};
  return {symbol == "|" ? a | b : symbol == "&" ? a & b : a ^ b, is_unsigned};
}

class ConditionReader {
 public:
  ConditionReader(TokenSpan tokens, std::string_view unknown) : tokens_(tokens), unknown_(unknown) {}

  std::optional<bool> read() {
    const Integer value = conditional(0);
    if (is_malformed_ || at_ != tokens_.size() || !value.is_known) return std::nullopt;
    return value.bits != 0;
  }

 private:
  [[nodiscard]] std::string_view peek() const { return at_ < tokens_.size() ? tokens_[at_].text : ""; }

  std::string_view take() {
    is_malformed_ = is_malformed_ || at_ == tokens_.size();
    return is_malformed_ ? "" : tokens_[at_++].text;
  }

  void expect(std::string_view symbol) { is_malformed_ = take() != symbol || is_malformed_; }

  Integer conditional(int depth) {
    const Integer condition = binary(1, depth);
    if (is_malformed_ || peek() != "?") return condition;
    take();
    const Integer yes = conditional(depth + 1);
    expect(":");
    const Integer no = conditional(depth + 1), chosen = condition.bits != 0 ? yes : no;
    return {chosen.bits, yes.is_unsigned || no.is_unsigned, condition.is_known && chosen.is_known};
  }

  Integer binary(int lowest, int depth) {
    Integer value = unary(depth);
    while (!is_malformed_ && precedence_of(peek()) >= lowest) {
      const std::string_view symbol = take();
      value = combine(symbol, value, binary(precedence_of(symbol) + 1, depth + 1));
    }
    return value;
  }

  Integer unary(int depth) {
    is_malformed_ = is_malformed_ || depth > deepest_condition;
    const std::string_view first = take();
    if (first == "(") {
      const Integer value = conditional(depth + 1);
      expect(")");
      return value;
    }
    if (!is_among(first, "! not ~ - +")) {
      if (first == unknown_) return unknown_integer;
      return is_identifier(first) ? truth(first == "true") : read_literal(first);
    }
    const Integer value = unary(depth + 1);
    if (first == "!" || first == "not") return {value.bits == 0 ? 1U : 0U, false, value.is_known};
    return {first == "~"   ? ~value.bits
            : first == "-" ? 0 - value.bits
                           : value.bits,
            value.is_unsigned, value.is_known};
  }

  TokenSpan tokens_;
  std::string_view unknown_;
  std::size_t at_ = 0;
  bool is_malformed_ = false;
};

}  // namespace

std::optional<bool> evaluate_condition(TokenSpan tokens, std::string_view unknown) {
  return ConditionReader{tokens, unknown}.read();
}

}  // namespace hotgraph::jit::slice
