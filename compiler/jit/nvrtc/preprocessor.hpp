#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <string_view>

namespace hotgraph::jit {

/// Identifiers, numbers, string literals, the `<name>` of an include, `##`, and single punctuation
/// characters. Comments are dropped.
using Tokens = std::vector<std::string>;

/// C++ text as the preprocessor first sees it: no macro is expanded, and no condition is tested.
struct LexedSource {
  std::vector<Tokens> directives;  ///< Each without its `#`. A macro's own `(` is spelled `#(`.
  Tokens code;
};

/// Accepts any text.
[[nodiscard]] LexedSource lex(std::string_view source);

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
