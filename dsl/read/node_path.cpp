#include "dsl/read/node_path.hpp"

#include <fmt/core.h>

#include "dsl/text.hpp"

namespace hotgraph::dsl {
namespace {

[[noreturn]] void no_such_node(std::string_view path, std::string_view hint) {
  throw InputError(fmt::format("there is no node {}{}{}", quote(path), hint.empty() ? "" : "; ", hint));
}

std::string suggest_sibling(const NodeIndex& siblings, std::string_view id) {
  std::vector<std::string> ids;
  ids.reserve(siblings.size());
  for (const auto& sibling : siblings) ids.emplace_back(sibling.first);
  std::ranges::sort(ids);
  return suggest(id, ids);
}

/// Only one spelling is accepted, because edits are kept by their path.
bool is_iteration(std::string_view suffix) {
  if (suffix.size() < 3 || !suffix.ends_with(']')) return false;
  const std::string_view number = suffix.substr(1, suffix.size() - 2);
  return std::ranges::all_of(number, is_digit) && (number.size() == 1 || number[0] != '0');
}

/// Moves `place` inside its node, and returns the nodes there; null when the node holds none.
const NodeIndex* enter(NodeInPlace& place) {
  const Node& node = *place.node;
  place.enclosure = place.enclosure.inside(*node.kind);
  if (const Name* variable = node.body->variable()) place.scope.variables.emplace_back(variable->text);
  if (node.body->graph() == nullptr) return node.inner.get();
  const GraphDefinition* graph = place.scope.document->find_graph(node.body->graph()->text);
  if (graph == nullptr) return nullptr;
  place.scope = graph->imported ? Scope{graph->imported.get()} : Scope{place.scope.document, graph};
  return graph->imported ? &graph->imported->nodes_by_id : &graph->nodes_by_id;
}

}  // namespace

NodeInPlace follow_path(const Document& document, const Edits& edits, std::string_view path) {
  NodeInPlace place{.scope = {&document}};
  const NodeIndex* siblings = &document.nodes_by_id;
  for (std::size_t begin = 0;;) {
    const std::size_t slash = path.find('/', begin);
    const std::string_view step = path.substr(begin, slash - begin);
    const std::string_view id = step.substr(0, step.find('['));
    const std::string_view iteration = step.substr(id.size());
    const std::string_view own_path = path.substr(0, begin + id.size());

    const auto found = siblings->find(id);
    if (found == siblings->end()) no_such_node(path, suggest_sibling(*siblings, id));
    const auto edited = edits.find(own_path);
    place.node = edited != edits.end() ? edited->second : found->second;
    if (slash == npos && iteration.empty()) return place;

    const bool is_for = place.node->body->variable() != nullptr;
    if (!is_for && !iteration.empty())
      no_such_node(path, fmt::format("{} is not a `for`, so it has no iterations", quote(own_path)));
    if (is_for && (slash == npos || !is_iteration(iteration))) {
      no_such_node(path, fmt::format("the nodes of a `for` have paths like '{}[0]/id'", own_path));
    }
    siblings = enter(place);
    if (siblings == nullptr) no_such_node(path, fmt::format("{} holds no other nodes", quote(own_path)));
    begin = slash + 1;
  }
}

}  // namespace hotgraph::dsl
