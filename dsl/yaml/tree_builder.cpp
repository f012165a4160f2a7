#include "dsl/yaml/tree_builder.hpp"

#include <fmt/core.h>
#include <yaml-cpp/mark.h>

#include <algorithm>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "dsl/limits.hpp"
#include "dsl/text.hpp"
#include "dsl/yaml/syntax_errors.hpp"
#include "dsl/yaml/tree.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::dsl {
namespace {

using KeyIndex = std::unordered_map<std::string_view, const Tree*>;

bool is_merge(const Tree::Entry& entry) {
  return entry.key->style == Tree::Style::plain && entry.key->text == "<<";
}

/// Most maps are small and sound, and comparing their keys is faster than hashing them.
bool is_plainly_distinct(std::span<const Tree::Entry> entries) {
  constexpr std::size_t small = 16;
  if (entries.size() > small) return false;
  for (std::size_t k = 0; k < entries.size(); ++k) {
    const auto is_same = [&](const Tree::Entry& other) { return other.key->text == entries[k].key->text; };
    if (is_merge(entries[k]) || std::ranges::any_of(entries.first(k), is_same)) return false;
  }
  return true;
}

void merge(const Tree::Entry& entry, KeyIndex& keys, std::vector<Tree::Entry>& merged,
           Diagnostics& diagnostics) {
  const std::span<const TreePtr> maps =
      entry.value->kind == Tree::Kind::list ? std::span{entry.value->items} : std::span{&entry.value, 1};
  for (const TreePtr& map : maps) {
    if (map->kind != Tree::Kind::map) {
      diagnostics.add(entry.key->position, "'<<' takes a map or a list of maps", "write `<<: *anchor`");
    }
    for (const Tree::Entry& inherited : map->entries) {
      if (keys.emplace(inherited.key->text, inherited.key.get()).second) merged.push_back(inherited);
    }
  }
}

/// Makes the keys of a map distinct: reports those written twice, and replaces `<<` with the entries that it
/// brings in and the map does not have.
void resolve_keys(std::vector<Tree::Entry>& entries, Diagnostics& diagnostics) {
  if (is_plainly_distinct(entries)) return;
  KeyIndex keys(entries.size());
  for (const Tree::Entry& entry : entries) {
    const auto [first, is_new] = keys.emplace(entry.key->text, entry.key.get());
    if (is_new) continue;
    diagnostics.add(entry.key->position, fmt::format("duplicate key {}", quote(entry.key->text)),
                    fmt::format("it is first given on line {}", first->second->position.line));
  }
  std::vector<Tree::Entry> merged;
  for (const Tree::Entry& entry : entries) {
    if (is_merge(entry)) {
      merge(entry, keys, merged, diagnostics);
    } else {
      merged.push_back(entry);
    }
  }
  entries = std::move(merged);
}

bool leaves_open(std::string_view text, char opening, char closing) {
  return std::ranges::count(text, opening) > std::ranges::count(text, closing);
}

}  // namespace

std::size_t TreeBuilder::offset_of(const YAML::Mark& mark) const {
  return std::min(static_cast<std::size_t>(mark.pos), source_.text().size());
}

std::size_t TreeBuilder::suspect() const {
  const auto outermost =
      std::ranges::find(open_, Tree::Style::flow, [](const Open& o) { return o.tree.style; });
  return outermost == open_.end() ? suspect_ : outermost->offset;
}

std::size_t TreeBuilder::enclosing_block() const {
  const auto is_block = [](const Open& o) { return o.tree.style != Tree::Style::flow; };
  const auto innermost = std::find_if(open_.rbegin(), open_.rend(), is_block);
  return innermost == open_.rend() ? npos : innermost->offset;
}

// Tags are found in the text, because yaml-cpp's events leave out `!` and a tag that ends the file.
std::size_t TreeBuilder::skip_properties(const YAML::Mark& mark) {
  std::size_t offset = offset_of(mark);
  while (source_.at(offset) == '&' || source_.at(offset) == '!') {
    const std::size_t end =
        std::min(source_.text().find_first_of(" \t\n,[]{}", offset), source_.text().size());
    if (source_.at(offset) == '!') {
      diagnostics_.add(source_.position(offset, end - offset),
                       fmt::format("YAML reads {} as a tag, and a pipeline has no tags",
                                   quote(source_.text().substr(offset, end - offset))),
                       "to negate a value, write `not`; put other text that starts with '!' in quotes");
    }
    offset = source_.next_token(end);
  }
  return offset;
}

void TreeBuilder::OnDocumentStart(const YAML::Mark& mark) {
  if (root_) throw PipelineError({explain_leftover(source_, offset_of(mark))});
}

void TreeBuilder::OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) {
  Tree null = locate_null(source_, skip_properties(mark));
  const bool is_in_map = !open_.empty() && open_.back().tree.kind == Tree::Kind::map;
  if (is_in_map && null.text.empty() && open_.back().key) null.position = open_.back().key->position;
  if (is_in_map && !null.text.empty() && !open_.back().key) null.kind = Tree::Kind::scalar;
  add_leaf(std::move(null), anchor);
}

void TreeBuilder::OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) {
  const Position where = source_.position(offset_of(mark));
  if (anchor >= anchors_.size() || !anchors_[anchor].tree)
    fail(where, "this alias stands inside its own anchor");
  count(anchors_[anchor].weight, anchors_[anchor].height, where);
  attach(anchors_[anchor], YAML::NullAnchor);
}

void TreeBuilder::OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                           const std::string& value) {
  const std::size_t start = skip_properties(mark);
  LocatedScalar scalar = locate_scalar(source_, start, value, enclosing_block());
  if (in_brackets()) {
    check_not_split(scalar, start);
  } else {
    check_key_has_colon(scalar);
    // A quote that spans lines may have been closed by the opening quote of a later value.
    const bool is_quoted = source_.at(start) == '"' || source_.at(start) == '\'';
    const bool ends_oddly = !is_space(source_.at(scalar.end));
    suspect_ = is_quoted && ends_oddly ? start : scalar.end;
  }
  add_leaf(std::move(scalar.tree), anchor);
}

/// `[max(a, b)]` and `{kernel: blur<float, 3>}` are valid YAML, with one value more than their author meant.
void TreeBuilder::check_not_split(const LocatedScalar& scalar, std::size_t start) {
  const std::size_t next = source_.next_token(scalar.end);
  if (scalar.tree.style != Tree::Style::plain || source_.at(next) != ',') return;
  const std::string_view text = scalar.tree.text;
  const bool names_kernel = open_.back().key && open_.back().key->text == "kernel";
  if (leaves_open(text, '(', ')') || (names_kernel && leaves_open(text, '<', '>'))) {
    diagnostics_.add(needs_quotes(source_, start, next));
  }
}

/// yaml-cpp takes a bare word on the last line for a key with no value.
void TreeBuilder::check_key_has_colon(const LocatedScalar& scalar) {
  const bool is_key = !open_.empty() && open_.back().tree.kind == Tree::Kind::map && !open_.back().key;
  if (!is_key || source_.at(source_.next_token(scalar.end)) == ':') return;
  fail(scalar.tree.position, fmt::format("expected ': ' after the key {}", quote(scalar.tree.text)),
       key_typo_hint(scalar.tree.text, {}));
}

void TreeBuilder::OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                                  YAML::EmitterStyle::value style) {
  open(Tree::Kind::list, mark, anchor, style);
}

void TreeBuilder::OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                             YAML::EmitterStyle::value style) {
  open(Tree::Kind::map, mark, anchor, style);
}

void TreeBuilder::count(Weight weight, std::size_t height, const Position& where) {
  total_ = {total_.values + weight.values, total_.text_bytes + weight.text_bytes};
  if (open_.size() + height > limits::yaml_nesting) throw PipelineError({too_deep(where)});
  if (total_.values > limits::yaml_values) throw PipelineError({too_many_values(where)});
  if (total_.text_bytes > limits::yaml_text_bytes) {
    fail(where, fmt::format("with aliases expanded, the file has more text than the limit of {} MiB",
                            limits::yaml_text_bytes >> 20U));
  }
}

void TreeBuilder::add_leaf(Tree tree, YAML::anchor_t anchor) {
  const Weight weight{1, tree.text.size()};
  count(weight, 0, tree.position);
  attach({std::make_shared<const Tree>(std::move(tree)), weight}, anchor);
}

void TreeBuilder::open(Tree::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) {
  const std::size_t offset = skip_properties(mark);
  const bool is_flow = style == YAML::EmitterStyle::Flow || in_brackets();
  Tree tree{kind, is_flow ? Tree::Style::flow : Tree::Style::plain, source_.position(offset)};
  const Weight before = total_;
  count({1, 0}, 1, tree.position);
  open_.push_back({std::move(tree), anchor, offset, before});
}

void TreeBuilder::close() {
  Open done = std::move(open_.back());
  open_.pop_back();
  resolve_keys(done.tree.entries, diagnostics_);
  const Weight weight{total_.values - done.before.values, total_.text_bytes - done.before.text_bytes};
  attach({std::make_shared<const Tree>(std::move(done.tree)), weight, done.height + 1}, done.anchor);
}

void TreeBuilder::attach(Finished value, YAML::anchor_t anchor) {
  if (anchor != YAML::NullAnchor) {
    if (anchor >= anchors_.size()) anchors_.resize(anchor + 1);
    anchors_[anchor] = value;
  }
  if (open_.empty()) {
    root_ = std::move(value.tree);
    return;
  }
  Open& parent = open_.back();
  parent.height = std::max(parent.height, value.height);
  if (parent.tree.kind == Tree::Kind::list) {
    parent.tree.items.push_back(std::move(value.tree));
  } else if (parent.key) {
    parent.tree.entries.push_back({std::exchange(parent.key, nullptr), std::move(value.tree)});
  } else if (value.tree->kind == Tree::Kind::scalar) {
    parent.key = std::move(value.tree);
  } else {
    fail(value.tree->position,
         value.tree->kind == Tree::Kind::null ? "a key is missing here" : "a list or a map cannot be a key");
  }
}

}  // namespace hotgraph::dsl
