#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hotgraph/types.hpp"
#include "runtime/ptx/types.hpp"

// A parsed PTX file. Every `string_view` points into `TranslationUnit::text`.

namespace hotgraph::ptx {

enum class Linkage : std::uint8_t { internal, visible, weak, external };

/// Part of an initial value that is the address of a symbol.
struct Relocation {
  std::uint64_t offset{};
  unsigned bytes{};
  std::string_view symbol{};
  std::uint64_t addend{};
  unsigned shift{};  ///< A packed struct takes an address one byte at a time.
};

struct Declaration {
  std::string_view name{};
  Space space{};
  Type type{};
  Linkage linkage{};
  std::uint64_t alignment{1};
  std::uint64_t bytes{};
  std::uint64_t offset{};            ///< Of a parameter, in the packed arguments of its kernel.
  std::vector<std::byte> initial{};  ///< The rest is zero.
  std::vector<Relocation> relocations{};
  bool is_managed{};
};

/// What one pair of braces declares.
struct Scope {
  std::size_t parent{};  ///< The outermost scope, 0, is its own parent.
  std::map<std::string_view, Declaration> variables{};
  /// `%r<8>` is here as `%r`, with its type and count.
  std::map<std::string_view, std::pair<Type, std::uint64_t>> register_ranges{};
  std::map<std::string_view, std::size_t> labels{};  ///< The index of the statement that follows.
  std::map<std::string_view, std::vector<std::string_view>> branch_targets{};
};

/// A line of the C++ source.
struct SourceLine {
  std::uint64_t file{};
  std::uint64_t line{};
  std::optional<std::size_t> inlined_at{};  ///< An earlier entry of `TranslationUnit::source_lines`.
};

/// An instruction, left as text until a kernel needs it, so that one we cannot read spoils no other kernel.
struct Statement {
  std::string_view text{};
  std::size_t scope{};
  int line{};
  std::optional<std::size_t> source_line{};
};

struct Routine {
  std::string_view name{};
  Linkage linkage{};
  bool is_kernel{};
  std::vector<Declaration> results{};
  std::vector<Declaration> parameters{};
  std::optional<Dim3> most_threads{};      ///< `.maxntid`
  std::optional<Dim3> required_threads{};  ///< `.reqntid`
  std::uint64_t least_resident_blocks{};   ///< `.minnctapersm`, or 0.
  Dim3 required_cluster{};
  bool blocks_are_clusters{};
  std::string_view text{};      ///< All of it, from its linkage to its closing brace or semicolon.
  std::size_t body_offset{};    ///< In the text, just past the opening brace; 0 without a body.
  std::vector<Scope> scopes{};  ///< Empty without a body. Parents come first.
  std::vector<Statement> statements{};
};

struct TranslationUnit {
  std::string name{};
  std::string text{};
  std::string_view target{};  ///< `sm_90a`
  std::vector<Declaration> variables{};
  std::vector<Routine> routines{};
  std::map<std::uint64_t, std::string> files{};
  std::vector<SourceLine> source_lines{};
  std::multimap<std::string_view, std::string_view> sections{};  ///< The text of each `.section`, by name.
};

/// Throws `InputError` with the line of the first mistake.
[[nodiscard]] std::unique_ptr<const TranslationUnit> parse_unit(std::string name, std::string text);

/// Reads only what a linker needs, and skips function bodies, initial values and unknown directives. So it
/// accepts PTX that the driver can compile and `parse_unit` cannot read. The result points into `text`.
/// Throws `InputError` with the line of the first mistake.
[[nodiscard]] TranslationUnit parse_declarations(std::string_view text);

/// The data of a section such as `.debug_info`, with zeros for addresses. Throws `InputError`.
[[nodiscard]] std::string section_bytes(const TranslationUnit& unit, std::string_view name);

}  // namespace hotgraph::ptx
