#include <fmt/core.h>

#include <map>

#include "dsl/check/dependencies.hpp"
#include "dsl/limits.hpp"
#include "dsl/read/node_lists.hpp"
#include "dsl/read/section.hpp"
#include "dsl/text.hpp"

namespace hotgraph::dsl {
namespace {

/// Finds the graphs that the nodes below `tree` name, before those nodes can be read.
void collect_uses(const Tree& tree, const SymbolTable& graphs, std::size_t depth,
                  std::vector<std::size_t>& used) {
  if (depth > limits::yaml_nesting) return;
  for (const TreePtr& item : tree.items) collect_uses(*item, graphs, depth + 1, used);
  for (const Tree::Entry& entry : tree.entries) {
    if (holds_nodes(entry.key->text)) collect_uses(*entry.value, graphs, depth + 1, used);
    const Symbol* graph = entry.key->text == "graph" ? graphs.find(entry.value->text) : nullptr;
    if (graph != nullptr) used.push_back(graph->index);
  }
}

std::vector<std::size_t> order_graphs(Reporter& reporter, const std::vector<Declared>& section,
                                      const SymbolTable& names) {
  Dependencies uses(section.size());
  for (std::size_t k = 0; k < section.size(); ++k) collect_uses(*section[k].definition, names, 0, uses[k]);
  DependencyOrder sorted = order_dependencies(uses);
  for (const Cycle& cycle : sorted.cycles) {
    const Name& first = section[cycle.front()].name;
    reporter.error(first.position,
                   fmt::format("graph {} contains itself: {}", quote(first.text),
                               spell_cycle(cycle, [&](std::size_t k) { return section[k].name.text; })),
                   "to run nodes again, use `repeat`, `while` or `for`");
  }
  return std::move(sorted.order);
}

void read_imported(const Reader& reader, Importer& importer, const Fields& fields, GraphDefinition& graph) {
  for (const std::string_view key : {"buffers", "params", "locals", "nodes"}) fields.forbid_both("file", key);
  const FilePath file = fields.get("file", reader.as_path());
  if (!file.path.empty()) graph.imported = importer.import(file);
  if (graph.imported) graph.footprint = graph.imported->footprint;
}

/// Returns the sound ones, each after those that its shape uses.
std::vector<Buffer> read_locals(const Reader& reader, const std::vector<Declared>& section) {
  std::vector<Buffer> locals = define_each(reader.reporter, section, [&](const Declared& declared) {
    return read_buffer(reader, declared, /*is_local=*/true);
  });
  std::map<std::string_view, std::size_t> numbers;
  for (const Buffer& local : locals) numbers.emplace(local.name.text, numbers.size());
  Dependencies uses(locals.size());
  for (std::size_t k = 0; k < locals.size(); ++k) {
    std::vector<ExprPtr> needed = locals[k].shape.value_or(std::vector<ExprPtr>{});
    if (locals[k].view) needed.push_back(locals[k].view);
    for (const ExprPtr& expr : needed) {
      for (const std::string& name : expr->names) {
        if (numbers.contains(name)) uses[k].push_back(numbers.at(name));
      }
    }
  }
  const DependencyOrder sorted = order_dependencies(uses);
  for (const Cycle& cycle : sorted.cycles) {
    const Name& first = locals[cycle.front()].name;
    reader.reporter.error(
        first.position, fmt::format("the shape of buffer {} depends on itself: {}", quote(first.text),
                                    spell_cycle(cycle, [&](std::size_t k) { return locals[k].name.text; })));
  }
  std::vector<Buffer> ordered;
  ordered.reserve(locals.size());
  for (const std::size_t k : sorted.order) ordered.push_back(std::move(locals[k]));
  return ordered;
}

void read_inline(const Reader& outer, const Fields& fields, GraphDefinition& graph) {
  const Reader reader{outer.reporter, {outer.scope.document, &graph}};
  const std::vector<Declared> params =
      declare_map(reader, fields, "params", Symbol::Kind::param, graph.names);
  graph.buffers = declare_list(reader, fields, "buffers", Symbol::Kind::buffer, graph.names);
  const std::vector<Declared> locals =
      declare_map(reader, fields, "locals", Symbol::Kind::buffer, graph.names);
  graph.params = read_params(reader, params);
  graph.locals = read_locals(reader, locals);
  GraphBody body = fields.get("nodes", [&](const Tree& list) { return read_nodes(reader, list); });
  if (!body.is_usable || graph.params.size() != params.size() || graph.locals.size() != locals.size())
    reader.reporter.leave_out();
  graph.nodes = std::move(body.nodes);
  graph.nodes_by_id = std::move(body.nodes_by_id);
  graph.footprint = std::move(body.footprint);
}

}  // namespace

void read_graphs(const Reader& reader, Importer& importer, const Fields& pipeline, Document& document) {
  const std::vector<Declared> section =
      declare_map(reader, pipeline, "graphs", Symbol::Kind::graph, document.graph_names);
  // Until it has been read, a graph is as good as left out, which is what breaks a cycle.
  for (const Declared& declared : section) declared.symbol->left_out = true;
  for (const std::size_t k : order_graphs(reader.reporter, section, document.graph_names)) {
    const Declared& declared = section[k];
    const Reporter::Item item{reader.reporter, "graph", declared.name.text};
    const Fields fields{reader.reporter, *declared.definition, tables::graph};
    fields.require_any({"nodes", "file"});
    GraphDefinition graph{declared.name};
    if (fields.has("file")) {
      read_imported(reader, importer, fields, graph);
    } else {
      read_inline(reader, fields, graph);
    }
    if (!item.is_sound()) continue;
    *declared.symbol = {Symbol::Kind::graph, document.graphs.size()};
    document.graphs.push_back(std::move(graph));
  }
}

}  // namespace hotgraph::dsl
