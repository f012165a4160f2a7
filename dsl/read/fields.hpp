#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "dsl/check/reporter.hpp"
#include "dsl/model/node_kind.hpp"
#include "dsl/yaml/tree.hpp"

namespace hotgraph::dsl {

/// The keys of every map but a node.
namespace tables {

inline constexpr FieldTable pipeline{"pipeline",
                                     {},
                                     {"version", "name", "doc", "params", "let", "modules", "buffers",
                                      "events", "graphs", "nodes", "outputs", "checks"}};
inline constexpr FieldTable param{"param", {"default"}, {"type", "min", "max", "doc"}};
inline constexpr FieldTable module{
    "module", {}, {"source", "file", "files", "defines", "constants", "include_dirs", "options", "lto"}};
inline constexpr FieldTable buffer{
    "buffer",
    {},
    {"type", "shape", "memory", "init", "file", "tensor", "stack", "scratch", "view", "symbol", "module"}};
inline constexpr FieldTable struct_type{"struct type", {"struct"}, {}};
inline constexpr FieldTable random{"random init", {"random"}, {"seed"}};
inline constexpr FieldTable graph{"graph", {}, {"buffers", "params", "locals", "nodes", "file"}};
inline constexpr FieldTable check{"check", {"buffer"}, {"equals", "file", "tensor", "stack", "rtol", "atol"}};

inline constexpr std::array declarations{&pipeline,    &param,  &module, &buffer,
                                         &struct_type, &random, &graph,  &check};

}  // namespace tables

/// Whether `key` starts with `x-`, and so is none of the reader's business.
[[nodiscard]] inline bool is_extension(std::string_view key) { return key.starts_with("x-"); }

/// Reports a `tree` that is not what was `wanted`, as in "a list of nodes".
void report_mismatch(Reporter& reporter, const Tree& tree, std::string_view wanted);

/// The one of `known` that `word` is a slip for, or nothing.
[[nodiscard]] std::optional<std::size_t> find_intended(std::string_view word,
                                                       std::span<const std::string> known);

/// A map held against its table. Making it reports unknown and missing keys. A misspelt key then stands in
/// for the right one, so that its value is checked too and nothing else complains of the gap.
class Fields {
 public:
  Fields(Reporter& reporter, const Tree& map, const FieldTable& table);

  /// Null when the key is absent.
  [[nodiscard]] const Tree::Entry* find(std::string_view key) const {
    return entries_.at(table_.index_of(key));
  }
  [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }
  /// False when the map holds something that could not be placed.
  [[nodiscard]] bool is_understood() const { return is_understood_; }

  /// Calls `reader` with the key's value, if there is one.
  template <class Reader>
  void visit(std::string_view key, const Reader& reader) const {
    const Tree::Entry* entry = find(key);
    if (entry == nullptr) return;
    const Reporter::Subject subject{reporter_, "key", key};
    reader(*entry->value);
  }

  template <class Reader, class Result = std::invoke_result_t<Reader, const Tree&>>
  [[nodiscard]] std::optional<Result> optional(std::string_view key, const Reader& reader) const {
    std::optional<Result> result;
    visit(key, [&](const Tree& value) { result = reader(value); });
    return result;
  }

  /// A blank when the key is absent.
  template <class Reader, class Result = std::invoke_result_t<Reader, const Tree&>>
  [[nodiscard]] Result get(std::string_view key, const Reader& reader) const {
    return optional(key, reader).value_or(Result{});
  }

  /// Reports the map unless it has one of `keys`.
  void require_any(FieldTable::Keys keys, std::string hint = {}) const;
  void forbid_both(std::string_view first, std::string_view second) const;

 private:
  void place_unknown(const Tree::Entry& entry);

  Reporter& reporter_;
  const Tree& map_;
  const FieldTable& table_;
  std::array<const Tree::Entry*, FieldTable::capacity + 1> entries_{};
  bool is_understood_ = true;
};

}  // namespace hotgraph::dsl
