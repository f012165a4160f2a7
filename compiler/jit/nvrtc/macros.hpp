#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/jit/nvrtc/cpp_tokens.hpp"

namespace hotgraph::jit {

struct Macro {
  bool takes_arguments{};
  Tokens parameters{};
  Tokens body{};

  friend bool operator==(const Macro&, const Macro&) = default;
};

/// Every `#define` of a unit, whatever conditions stand around it, to work out what `#include MACRO` may
/// read.
class Macros {
 public:
  /// Ignores any other directive.
  void add(const Tokens& directive);

  /// The header names (`"a.h"`, `<b.h>`) that `operand` becomes under some choice of definitions. Nothing
  /// when that cannot be worked out.
  [[nodiscard]] std::optional<std::set<std::string>> header_names(const Tokens& operand) const;

 private:
  std::map<std::string, std::vector<Macro>> definitions_;
};

}  // namespace hotgraph::jit
