#include "dsl/edits.hpp"

#include <fmt/core.h>

#include <utility>

#include "dsl/read/node_path.hpp"
#include "dsl/text.hpp"

namespace hotgraph::dsl {
namespace {

using KeyTest = std::function<bool(std::string_view key)>;

void erase_key(Tree& map, std::string_view key) {
  std::erase_if(map.entries, [&](const Tree::Entry& entry) { return entry.key->text == key; });
}

/// A null removes its key. Under a key that is not `known` it stays, for the reader to report.
void put(Tree& map, const Tree::Entry& entry, const KeyTest& known) {
  const std::string& key = entry.key->text;
  if (entry.value->kind == Tree::Kind::null && known(key)) return erase_key(map, key);
  const auto same =
      std::ranges::find_if(map.entries, [&](const Tree::Entry& old) { return old.key->text == key; });
  if (same == map.entries.end()) {
    map.entries.push_back(entry);
  } else {
    *same = entry;
  }
}

KeyTest keys_of(const FieldTable& table) {
  return [&table](std::string_view key) { return table.has(key); };
}

bool is_fixed(std::string_view key) {
  return key == "id" || key == "after" || key == "for" || holds_nodes(key);
}

/// Lays an edit's fields over the map that a node was read from.
class Overlay {
 public:
  Overlay(const NodeInPlace& place, const Tree& fields)
      : place_(place), fields_(fields), result_(*place.node->source) {}

  TreePtr apply() && {
    if (changes("kernel") && sets("args")) erase_key(result_, "args");
    if (changes("kernel")) erase_key(result_, "module");
    if (sets("threads")) erase_key(result_, "grid");
    if (sets("grid")) erase_key(result_, "threads");
    if (changes("graph")) drop_stale_bindings();
    const KeyTest node_keys = keys_of(place_.node->kind->fields);
    for (const Tree::Entry& entry : fields_.entries) {
      if (!is_fixed(entry.key->text)) put(result_, {entry.key, merged_value(entry)}, node_keys);
    }
    return std::make_shared<const Tree>(std::move(result_));
  }

 private:
  bool sets(std::string_view key) const {
    const TreePtr value = fields_.find(key);
    return value && value->kind != Tree::Kind::null;
  }

  bool changes(std::string_view key) const {
    const TreePtr old = result_.find(key);
    return old && sets(key) && fields_.find(key)->text != old->text;
  }

  /// What the node's graph takes, once the edit is made.
  KeyTest bindings() const {
    const TreePtr name = sets("graph") ? fields_.find("graph") : result_.find("graph");
    const GraphDefinition* graph = name ? place_.scope.document->find_graph(name->text) : nullptr;
    return [graph](std::string_view key) {
      const Symbol* symbol = graph != nullptr ? graph->bindable_names().find(key) : nullptr;
      return symbol != nullptr && symbol->kind != Symbol::Kind::let;
    };
  }

  void drop_stale_bindings() {
    const KeyTest is_taken = bindings();
    for (Tree::Entry& entry : result_.entries) {
      if (entry.key->text != "with") continue;
      Tree kept = *entry.value;
      std::erase_if(kept.entries, [&](const Tree::Entry& binding) { return !is_taken(binding.key->text); });
      entry.value = std::make_shared<const Tree>(std::move(kept));
    }
  }

  /// The keys of the map under `key`, for the maps that are edited key by key; otherwise empty.
  KeyTest inner_keys(std::string_view key) const {
    if (key == "with") return bindings();
    // Among a kernel's arguments a null is a pointer, so it removes nothing.
    if (const TreePtr old = result_.find(key); key == "args" && old && old->kind == Tree::Kind::map)
      return [](std::string_view) { return false; };
    const NodeKind& kind = *place_.node->kind;
    return kind.operation && key == kind.key() ? keys_of(*kind.operation) : KeyTest{};
  }

  TreePtr merged_value(const Tree::Entry& entry) const {
    const KeyTest known = entry.value->kind == Tree::Kind::map ? inner_keys(entry.key->text) : nullptr;
    if (!known) return entry.value;
    const TreePtr old = result_.find(entry.key->text);
    Tree merged = old ? *old : Tree{};
    merged.kind = Tree::Kind::map;
    for (const Tree::Entry& inner : entry.value->entries) put(merged, inner, known);
    return std::make_shared<const Tree>(std::move(merged));
  }

  const NodeInPlace& place_;
  const Tree& fields_;
  Tree result_;
};

void check_editable(Reporter& reporter, const NodeInPlace& place, const Tree& fields) {
  const Node& node = *place.node;
  if (fields.kind != Tree::Kind::map) report_mismatch(reporter, fields, "a map of the fields to change");
  for (const Tree::Entry& entry : fields.entries) {
    const std::string& key = entry.key->text;
    if (key != node.kind->key() && find_kind(place.scope.document->kinds, key) != nullptr) {
      reporter.error(entry.key->position,
                     fmt::format("an edit cannot change its kind from '{}' to '{}'", node.kind->key(), key));
    } else if (is_fixed(key)) {
      const TreePtr written = node.source->find(key);
      if (written && same_value(*written, *entry.value)) continue;
      reporter.error(entry.key->position, fmt::format("{} cannot be edited", quote(key)),
                     holds_nodes(key) ? "edit an inner node by its path, as in 'outer/inner'" : "");
    }
  }
}

}  // namespace

NodePtr find_node(const Document& document, const Edits& edits, std::string_view path) {
  return follow_path(document, edits, path).node;
}

NodePtr edit_node(const Document& document, const Edits& edits, std::string_view path, const Tree& fields) {
  const NodeInPlace place = follow_path(document, edits, path);
  Diagnostics diagnostics;
  Reporter reporter{diagnostics, true};
  const Reporter::Subject subject{reporter, "node", path};
  check_editable(reporter, place, fields);
  diagnostics.throw_if_any();
  // A disabled node shows `enabled: false`, so an edit that repeats its fields leaves it as it is.
  Tree changes = fields;
  const TreePtr condition = fields.find("enabled");
  const bool stays_off = place.node->is_disabled && (!condition || condition->text == "false");
  if (stays_off) erase_key(changes, "enabled");
  const std::shared_ptr<Node> node =
      reread_node({reporter, place.scope}, place.enclosure, *place.node, Overlay{place, changes}.apply());
  node->is_disabled = stays_off;
  diagnostics.throw_if_any();
  if (reporter.flaws() > 0)
    fail({}, fmt::format("node {}: the edit uses a part of the pipeline that has a mistake", quote(path)));
  return node;
}

NodePtr switch_node(const Document& document, const Edits& edits, std::string_view path, bool turns_on) {
  auto node = std::make_shared<Node>(*find_node(document, edits, path));
  if (turns_on && node->enabled && node->enabled->names.empty())
    return edit_node(document, edits, path, *make_map({{make_scalar("enabled"), make_null()}}));
  node->is_disabled = !turns_on;
  return node;
}

std::vector<std::string> outdated_edits(const Document& document, const Edits& edits, const std::string& path,
                                        const Node& node) {
  const Name* graph = node.body->graph();
  if (graph == nullptr || graph->text == find_node(document, edits, path)->body->graph()->text) return {};
  std::vector<std::string> paths;
  const std::string prefix = path + '/';
  for (auto edit = edits.lower_bound(prefix); edit != edits.end() && edit->first.starts_with(prefix); ++edit)
    paths.push_back(edit->first);
  return paths;
}

void store_edit(const Document& document, Edits& edits, const std::string& path, NodePtr node) {
  for (const std::string& outdated : outdated_edits(document, edits, path, *node)) edits.erase(outdated);
  edits.insert_or_assign(path, std::move(node));
}

bool differ_in_enabled_alone(const Node& a, const Node& b) {
  const auto is_within = [](const Tree& part, const Tree& whole) {
    return std::ranges::all_of(part.entries, [&](const Tree::Entry& entry) {
      return entry.key->text == "enabled" || whole.find(entry.key->text) == entry.value;
    });
  };
  return is_within(*a.source, *b.source) && is_within(*b.source, *a.source);
}

Tree written_fields(const Node& node) {
  Tree fields = *node.source;
  if (node.is_disabled) put(fields, {make_scalar("enabled"), make_scalar("false")}, {});
  return fields;
}

}  // namespace hotgraph::dsl
