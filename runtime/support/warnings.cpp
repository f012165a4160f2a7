#include "runtime/support/warnings.hpp"

#include <cstdio>

#include "runtime/support/printable.hpp"

namespace hotgraph {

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
