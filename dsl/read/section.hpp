#pragma once

#include <string_view>
#include <vector>

#include "dsl/read/imports.hpp"
#include "dsl/read/reader.hpp"

// The sections of a pipeline file. Each is read in a file of its name.

namespace hotgraph::dsl {

/// A name that has its place in a symbol table, and the tree that says what it is.
struct Declared {
  Name name{};
  const Tree* definition{};
  Symbol* symbol{};
};

/// Declares the keys of the map under `key`: `params`, `buffers` and their like. Returns those whose names
/// are sound. Each symbol's index is its place in that list.
[[nodiscard]] std::vector<Declared> declare_map(const Reader& reader, const Fields& fields,
                                                std::string_view key, Symbol::Kind kind, SymbolTable& table);

/// The same for a list of bare names.
[[nodiscard]] std::vector<Name> declare_list(const Reader& reader, const Fields& fields, std::string_view key,
                                             Symbol::Kind kind, SymbolTable& table);

/// Reads each definition with `read`, and keeps the sound ones, to which their symbols then point.
template <class Read, class Result = std::invoke_result_t<Read, const Declared&>>
[[nodiscard]] std::vector<Result> define_each(Reporter& reporter, const std::vector<Declared>& section,
                                              const Read& read) {
  std::vector<Result> results;
  for (const Declared& declared : section) {
    Symbol& symbol = *declared.symbol;
    const Reporter::Item item{reporter, to_string(symbol.kind), declared.name.text};
    Result result = read(declared);
    symbol.index = results.size();
    symbol.left_out = symbol.left_out || !item.is_sound();
    if (!symbol.left_out) results.push_back(std::move(result));
  }
  return results;
}

[[nodiscard]] std::vector<Param> read_params(const Reader& reader, const std::vector<Declared>& section);
/// One of `buffers`, or of a graph's `locals`, which are always scratch.
[[nodiscard]] Buffer read_buffer(const Reader& reader, const Declared& declared, bool is_local = false);
[[nodiscard]] Module read_module(const Reader& reader, const Declared& declared);
/// One item of `checks`.
[[nodiscard]] Check read_check(const Reader& reader, const Tree& tree);
/// Fills in the document's params, lets and buffers, their names, and their order of evaluation.
void read_named_values(const Reader& reader, const Fields& pipeline, Document& document);
/// Fills in the document's graphs, each after those that it uses. Expects every other name to be declared.
void read_graphs(const Reader& reader, Importer& importer, const Fields& pipeline, Document& document);

}  // namespace hotgraph::dsl
