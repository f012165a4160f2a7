#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "dsl/model/node_kind.hpp"

// Paths here are ready to open: each was joined to the folder of the file that holds it.

namespace hotgraph::dsl {

/// What a declared name stands for.
struct Symbol {
  enum class Kind : std::uint8_t { param, let, buffer, variable, module, event, graph };

  Kind kind{};
  std::size_t index{};  ///< Into the list of that kind in the document, or in the graph.
  bool left_out{};      ///< Its declaration has a mistake, so there is nothing at `index`.
};

[[nodiscard]] std::string_view to_string(Symbol::Kind kind);

/// One namespace.
struct SymbolTable {
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::unordered_map<std::string, Symbol, Hash, std::equal_to<>> symbols{};
  /// Some declarations could not be read at all, so a name that is missing here may not be a mistake.
  bool is_partial{};

  [[nodiscard]] const Symbol* find(std::string_view name) const {
    const auto found = symbols.find(name);
    return found == symbols.end() ? nullptr : &found->second;
  }
};

struct Param {
  Name name{};
  Value default_value{};  ///< Its type is the param's.
  std::optional<Value> min{};
  std::optional<Value> max{};
  std::string doc{};
};

/// `value` as the param's type. Throws `InputError`, naming both, when it does not convert or is out of
/// range.
[[nodiscard]] Value accept_value(const Param& param, Value value);

struct Let {
  Name name{};
  ExprPtr value{};
};

struct FilePath {
  std::filesystem::path path{};
  Position position{};
  Name tensor{};    ///< Of a data file that holds several arrays. Its text is empty if none is named.
  ExprPtr stack{};  ///< How many tensors to stack, with `{k}` in `tensor` counting them; or null.
  /// That of the pipeline. Its name is plain text, even if it has `{rank}`.
  std::filesystem::path folder{};
};

/// A path that the reader has joined to `folder`, as the pipelines spell it from there.
[[nodiscard]] std::string spelling(const std::filesystem::path& path, const std::filesystem::path& folder);

struct Module {
  struct Constant {
    Name symbol{};
    Argument value{};
  };

  Name name{};
  TreePtr source{};  ///< A scalar of inline CUDA C++, or null.
  std::vector<FilePath> files{};
  std::vector<std::pair<Name, ExprPtr>> defines{};
  std::vector<Constant> constants{};
  std::vector<FilePath> include_dirs{};
  std::vector<std::string> options{};
  bool lto{};
};

/// A nested list of expressions, which is never ragged.
struct ListContents {
  Shape shape{};
  std::vector<ExprPtr> values{};
  Position position{};
};

struct RandomContents {
  bool normal{};
  ExprPtr seed{};
};

/// What a buffer starts as, or should end as. An `Expr` may use `i`.
using Contents = std::variant<ExprPtr, ListContents, RandomContents, FilePath>;

/// It has a type and a shape, unless they come from a file, a module or the buffer that it views.
struct Buffer {
  Name name{};
  std::optional<ElementType> type{};
  std::optional<std::vector<ExprPtr>> shape{};
  MemoryKind memory{};
  std::optional<Contents> contents{};  ///< From `init` or `file`.
  bool is_scratch{};
  ExprPtr view{};                     ///< The buffer or slice whose bytes it names, or null.
  std::optional<Name> symbol{};       ///< The variable that it is.
  std::optional<Name> struct_name{};  ///< In place of `type`.
  std::optional<Name> module{};       ///< The one that has the variable or the struct.
};

struct Check {
  Position position{};
  ExprPtr buffer{};  ///< A buffer reference.
  Contents expected{};
  ExprPtr rtol{};
  ExprPtr atol{};
};

/// What a list of nodes adds to a graph that uses it, child graphs included.
struct Footprint {
  std::size_t nodes{};    ///< The body of a `for` counts once.
  std::size_t nesting{};  ///< Levels of control flow and child graphs.
  NodePtr host_side{};    ///< Its first `host`, `record`, `wait` or `prefetch` node, or null.
};

struct Document;

struct GraphDefinition {
  Name name{};
  std::vector<Name> buffers{};
  std::vector<Param> params{};
  std::vector<Buffer> locals{};  ///< Each after those that its shape uses.
  NodeList nodes{};
  /// With `file:`, the other pipeline, which sees none of this one's names; the members above are empty.
  std::shared_ptr<const Document> imported{};
  SymbolTable names{};  ///< Of `buffers`, `params` and `locals`.
  NodeIndex nodes_by_id{};
  Footprint footprint{};

  /// The params and buffers that `with` can bind, and also its lets and scratch buffers, which it cannot.
  [[nodiscard]] const SymbolTable& bindable_names() const;
  [[nodiscard]] bool has_scratch_buffer(std::string_view buffer) const;
};

/// A pipeline whose names all resolve, each to the right kind of thing, with no cycle among its lets,
/// buffer shapes and graphs. What depends on values, files or kernels is the compiler's to check.
struct Document {
  std::span<const NodeKind> kinds{};  ///< What its nodes, and edits to them, are read with.
  std::string name{};
  std::string doc{};
  std::filesystem::path directory{};
  std::string imported_as{};  ///< Its `spelling` from the first file's folder. Empty for that file.
  std::vector<Param> params{};
  std::vector<Let> lets{};
  std::vector<Module> modules{};
  std::vector<Buffer> buffers{};
  /// Every let and buffer, each after those that its value or shape uses.
  struct Declaration {
    bool is_buffer{};
    std::size_t index{};
  };
  std::vector<Declaration> evaluation_order{};
  std::vector<Name> events{};
  std::vector<GraphDefinition> graphs{};
  NodeList nodes{};
  std::optional<Position> lacks_nodes{};  ///< Its start, if it has no `nodes` at all.
  std::vector<Name> outputs{};
  std::vector<Check> checks{};

  SymbolTable names{};  ///< Of `params`, `lets` and `buffers`.
  SymbolTable module_names{};
  SymbolTable event_names{};
  SymbolTable graph_names{};
  NodeIndex nodes_by_id{};
  Footprint footprint{};

  /// Null when there is no such graph.
  [[nodiscard]] const GraphDefinition* find_graph(std::string_view graph) const;
  /// Null unless one of `buffers` has that name and is scratch, or a view of a scratch buffer.
  [[nodiscard]] const Buffer* find_scratch_buffer(std::string_view buffer) const;
};

}  // namespace hotgraph::dsl
