#include "dsl/yaml/decode.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>

#include "dsl/text.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::dsl {
namespace {

constexpr char32_t byte_order_mark = 0xFEFF;

struct Encoding {
  std::size_t width = 1;  ///< Bytes in a code unit.
  bool big_endian = false;

  [[nodiscard]] char32_t first_unit(std::string_view bytes) const {
    char32_t unit = 0;
    for (std::size_t k = 0; k < width; ++k) {
      unit = unit << 8U | static_cast<unsigned char>(bytes[big_endian ? k : width - 1 - k]);
    }
    return unit;
  }
};

/// YAML's rule: a file starts with a byte-order mark or with an ASCII character.
Encoding detect_encoding(std::string_view bytes) {
  for (const Encoding wide : {Encoding{4, false}, Encoding{4, true}, Encoding{2, false}, Encoding{2, true}}) {
    if (bytes.size() < wide.width) continue;
    const char32_t first = wide.first_unit(bytes);
    if (first == byte_order_mark || (first > 0 && first < 0x80)) return wide;
  }
  return {};
}

bool is_character(char32_t code) { return code < 0xD800 || (code > 0xDFFF && code <= 0x10FFFF); }

std::optional<char32_t> take_utf8(std::string_view& bytes) {
  constexpr std::array<char32_t, 5> least_of_length{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(bytes[0]);
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 1 || length > 4 || length > bytes.size()) return std::nullopt;
  char32_t code = lead & (0x7FU >> length);
  for (std::size_t k = 1; k < length; ++k) {
    if (!continues_character(bytes[k])) return std::nullopt;
    code = code << 6U | (static_cast<unsigned char>(bytes[k]) & 0x3FU);
  }
  if (code < least_of_length[length] || !is_character(code)) return std::nullopt;
  bytes.remove_prefix(length == 0 ? 1 : length);
  return code;
}

std::optional<char32_t> take_wide(std::string_view& bytes, Encoding encoding) {
  if (bytes.size() < encoding.width) return std::nullopt;
  char32_t code = encoding.first_unit(bytes);
  bytes.remove_prefix(encoding.width);
  if (encoding.width == 2 && (code & 0xFC00U) == 0xD800 && bytes.size() >= 2) {
    const char32_t low = encoding.first_unit(bytes);
    if ((low & 0xFC00U) != 0xDC00) return std::nullopt;
    bytes.remove_prefix(2);
    code = 0x10000 + ((code & 0x3FFU) << 10U | (low & 0x3FFU));
  }
  return is_character(code) ? std::optional{code} : std::nullopt;
}

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const unsigned trailing = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xFF80U >> trailing | code >> (6 * trailing));
  for (unsigned k = trailing; k-- > 0;) text += static_cast<char>(0x80U | (code >> (6 * k) & 0x3FU));
}

/// Points just past the text that was decoded.
[[noreturn]] void fail_after(std::string name, std::string text, std::string message, std::string hint) {
  const std::size_t offset = text.size();
  fail(SourceText{std::move(name), std::move(text)}.position(offset), std::move(message), std::move(hint));
}

}  // namespace

SourceText decode(std::string name, std::string_view bytes) {
  const Encoding encoding = detect_encoding(bytes);
  std::string text;
  text.reserve(bytes.size() / encoding.width);
  for (char32_t previous = 0; !bytes.empty();) {
    const std::optional<char32_t> code = encoding.width == 1 ? take_utf8(bytes) : take_wide(bytes, encoding);
    if (!code) {
      fail_after(std::move(name), std::move(text),
                 fmt::format("the file is not valid UTF-{}", 8 * encoding.width), "save it as UTF-8");
    }
    if (*code < ' ' && !is_space(static_cast<char>(*code))) {
      fail_after(
          std::move(name), std::move(text),
          fmt::format("the file holds the control character U+{:04X}", static_cast<std::uint32_t>(*code)),
          "a pipeline is a text file");
    }
    const bool is_dropped = (*code == byte_order_mark && text.empty()) || (*code == '\n' && previous == '\r');
    if (!is_dropped) append_utf8(text, *code == '\r' ? U'\n' : *code);
    previous = *code;
  }
  return {std::move(name), std::move(text)};
}

}  // namespace hotgraph::dsl
