#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/jit/nvrtc/includes.hpp"
#include "compiler/jit/slice/tokens.hpp"

namespace hotgraph::jit::slice {

/// Stands for text that depends on a macro whose value is not known. The macro's name follows it.
inline constexpr std::string_view doubt_prefix = "__hotgraph_depends_on_";

/// A directive that NVRTC must see.
struct Directive {
  enum class Kind : std::uint8_t {
    lasting,  ///< It affects all that follows, as `#include` and `#pragma pack` do.
    local,    ///< It belongs to the next token, as `#pragma unroll` does.
    cub,      ///< An include that is slow, and needed only by code that names CUB.
  };

  std::size_t before{};  ///< The index of the next token.
  Kind kind{};
  std::string text{};
  Place place{};
};

struct Preprocessed {
  TokenList tokens{};  ///< Of the user's files, and of the headers that are read like them.
  std::vector<Directive> directives{};
  std::vector<TokenList> expressions{};  ///< The name expressions, with their macros expanded.
  bool omits_headers{};                  ///< Beyond those that NVRTC is always given.
};

struct PreprocessorInput {
  std::string preamble{};  ///< The macros and pre-includes of the options.
  std::string file{};
  std::string source{};
  std::vector<std::string> expressions{};
  SearchPath search{};
  /// What a macro expands to in NVRTC after some text; nothing if it is not defined.
  std::function<std::optional<std::string>(const std::string& text, std::string_view macro)> ask_nvrtc{};
};

/// Preprocesses a unit as nvcc's device pass would, but reads no host header. The toolkit's macros are left
/// for NVRTC to expand. Throws `Refusal`.
[[nodiscard]] Preprocessed preprocess(const PreprocessorInput& input, TextStore& store);

}  // namespace hotgraph::jit::slice
