#include "runtime/support/terminal.hpp"

#include <cstdio>

#include <algorithm>

namespace hotgraph {

std::string printable(std::string_view text) {
  std::string result{text};
  std::ranges::replace_if(
      result, [](unsigned char c) { return (c < 0x20 && c != '\n' && c != '\t') || c == 0x7F; }, '?');
  // U+0080 to U+009F are controls too.
  for (std::size_t at = 0; (at = result.find('\xC2', at)) != std::string::npos; ++at) {
    if (const auto next = static_cast<unsigned char>(result[at + 1]); next >= 0x80 && next < 0xA0)
      result.replace(at, 2, "?");
  }
  return result;
}

void warn(const WarningHandler& handler, const std::string& message) noexcept {
  const auto print = [&] { std::fprintf(stderr, "hotgraph: warning: %s\n", printable(message).c_str()); };
  if (!handler) return print();
  try {
    handler(message);
  } catch (...) {
    print();
  }
}

}  // namespace hotgraph
