#include "dsl/expr/text_template.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "dsl/text.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::dsl {
namespace {

bool ends_with_any(std::string_view format, std::string_view letters) {
  return !format.empty() && letters.find(format.back()) != npos;
}

/// Keeps out what fmt adds to Python's formats, such as the locale's digits, and widths of millions.
bool is_modest(std::string_view format) {
  constexpr std::size_t most_digits = 3;
  std::size_t digits = 0;
  for (const char c : format) {
    digits = is_digit(c) ? digits + 1 : 0;
    if (digits > most_digits || c == 'L' || c == '{') return false;
  }
  return !ends_with_any(format, "acAps?");
}

std::optional<std::string> try_format(const std::string& format, Value value) {
  if (format.empty()) return to_string(value);
  if (!is_modest(format)) return std::nullopt;
  const std::string pattern = "{:" + format + "}";
  try {
    if (ends_with_any(format, "eEfFgG") || (value.is_float() && !ends_with_any(format, "bdoxX"))) {
      return fmt::format(fmt::runtime(pattern), value.as_float());
    }
    if (const auto natural = value.to_uint()) return fmt::format(fmt::runtime(pattern), *natural);
    if (const auto whole = value.to_int()) return fmt::format(fmt::runtime(pattern), *whole);
    return std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

/// Fills `part` from the hole whose text lies between `begin` and `end`.
void read_hole(const TextTemplate& whole, std::size_t begin, std::size_t end, TextTemplate::Part& part) {
  const std::string_view hole = std::string_view{whole.text}.substr(begin, end - begin);
  const std::size_t bracket = hole.rfind(']');
  const std::size_t colon = std::min(hole.find(':', bracket == npos ? 0 : bracket), hole.size());
  part.hole = parse_expr(std::string{hole.substr(0, colon)},
                         position_within(whole.position, whole.text, begin, begin + colon));
  if (colon == hole.size()) return;
  part.format = hole.substr(colon + 1);
  if (!try_format(part.format, 0.0)) {
    fail(position_within(whole.position, whole.text, begin + colon + 1, end),
         fmt::format("unknown format {} in {}", quote(part.format), quote(whole.text)),
         "formats look like 04d, x, .3f or 8.2e");
  }
}

}  // namespace

TextTemplate parse_template(std::string text, Position position) {
  TextTemplate result{.text = std::move(text), .position = std::move(position)};
  const std::string& source = result.text;
  TextTemplate::Part part;
  for (std::size_t at = 0; at < source.size(); ++at) {
    const char c = source[at];
    const bool is_brace = c == '{' || c == '}';
    if (!is_brace || source[at + 1] == c) {
      part.text += c;
      if (is_brace) ++at;
      continue;
    }
    const std::size_t close = c == '{' ? source.find('}', at) : npos;
    if (close == npos) {
      fail(position_within(result.position, source, at, at + 1),
           fmt::format("unmatched '{}' in {}", c, quote(source)),
           fmt::format("write '{0}{0}' for the brace itself", c));
    }
    read_hole(result, at + 1, close, part);
    result.parts.push_back(std::exchange(part, {}));
    at = close;
  }
  if (!part.text.empty()) result.parts.push_back(std::move(part));
  return result;
}

std::string format_hole(const TextTemplate::Part& part, Value value) {
  if (auto text = try_format(part.format, value)) return *std::move(text);
  fail(part.hole ? part.hole->position : Position{},
       fmt::format("the format {} does not suit the {} {}", quote(part.format), to_string(value.type()),
                   to_string(value)));
}

}  // namespace hotgraph::dsl
