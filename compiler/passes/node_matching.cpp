#include "compiler/passes/node_matching.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>

namespace hotgraph::passes {
namespace {

/// What two nodes must share to be paired, from the surest sign down.
enum class Likeness : std::uint8_t { id, text, kind };

std::size_t mixed(std::size_t seed, std::size_t more) {
  return (seed ^ more) * 0x9E3779B97F4A7C15U + (seed >> 29U);
}

std::size_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }

/// Keys are hashes, since a wrong pair can cost no more than an update in place.
class NodeMatcher {
 public:
  NodeMatcher(const ir::Plan& plan, const ir::Plan& earlier)
      : plan_(plan), earlier_(earlier), counterparts_(plan.nodes.size(), ir::none) {}

  std::vector<ir::NodeId> run() && {
    const auto end = static_cast<ir::NodeId>(plan_.nodes.size());
    if (end != earlier_.nodes.size() ||
        !match_lists(list_of(plan_, 0, end), list_of(earlier_, 0, end), false))
      return {};
    return std::move(counterparts_);
  }

 private:
  using List = std::vector<ir::NodeId>;

  static List list_of(const ir::Plan& plan, ir::NodeId first, ir::NodeId end) {
    List list;
    for (ir::NodeId id = first; id < end; id = ir::next_in_list(plan, id)) list.push_back(id);
    return list;
  }

  std::size_t hash_tree(const dsl::Tree& tree) {
    if (const auto known = hashes_.find(&tree); known != hashes_.end()) return known->second;
    std::size_t hash = hash_of(tree.text);
    for (const dsl::TreePtr& item : tree.items) hash = mixed(hash, hash_tree(*item));
    for (const dsl::Tree::Entry& entry : tree.entries)
      hash += mixed(hash_of(entry.key->text), hash_tree(*entry.value));
    return hashes_[&tree] = hash;
  }

  std::optional<std::size_t> key_of(const ir::Plan& plan, ir::NodeId id, Likeness likeness) {
    const ir::Node& node = plan.nodes[id];
    const dsl::Node& source = *node.source;
    if (likeness == Likeness::id && !source.source->find("id")) return std::nullopt;
    std::size_t key = mixed(hash_of(source.kind->key()),
                            2 * static_cast<std::size_t>(node.nesting) + (node.is_helper ? 1 : 0));
    if (likeness == Likeness::id) key = mixed(key, hash_of(source.id));
    if (likeness == Likeness::text) key = mixed(key, hash_tree(*source.source));
    // The nodes of two `for` loops share a list, and may share their ids.
    if (node.owner != ir::none && plan.nodes[node.owner].nesting == ir::Nesting::expanded)
      key = mixed(key, key_of(plan, node.owner, likeness).value_or(0));
    return key;
  }

  /// Takes the nodes that it pairs out of both lists.
  void pair_up(List& ours, List& theirs, Likeness likeness) {
    std::unordered_map<std::size_t, std::deque<ir::NodeId*>> free;
    for (ir::NodeId& id : theirs) {
      if (const auto key = key_of(earlier_, id, likeness)) free[*key].push_back(&id);
    }
    for (ir::NodeId& id : ours) {
      const auto key = key_of(plan_, id, likeness);
      const auto found = key ? free.find(*key) : free.end();
      if (found == free.end() || found->second.empty()) continue;
      counterparts_[std::exchange(id, ir::none)] = std::exchange(*found->second.front(), ir::none);
      found->second.pop_front();
    }
    std::erase(ours, ir::none);
    std::erase(theirs, ir::none);
  }

  /// The bodies of a conditional are told apart by their order alone.
  bool match_lists(const List& ours, List theirs, bool are_bodies) {
    if (ours.size() != theirs.size()) return false;
    if (are_bodies) {
      for (std::size_t k = 0; k < ours.size(); ++k) counterparts_[ours[k]] = theirs[k];
    } else {
      List left = ours;
      for (const Likeness likeness : {Likeness::id, Likeness::text, Likeness::kind})
        pair_up(left, theirs, likeness);
      if (!left.empty()) return false;
    }
    return std::ranges::all_of(ours, [&](ir::NodeId id) {
      const ir::Node& node = plan_.nodes[id];
      const ir::NodeId other = counterparts_[id];
      if (node.nesting != earlier_.nodes[other].nesting) return false;
      return node.nesting == ir::Nesting::leaf || node.nesting == ir::Nesting::expanded ||
             match_lists(list_of(plan_, id + 1, node.end),
                         list_of(earlier_, other + 1, earlier_.nodes[other].end),
                         node.nesting == ir::Nesting::conditional);
    });
  }

  const ir::Plan& plan_;
  const ir::Plan& earlier_;
  std::vector<ir::NodeId> counterparts_;
  std::unordered_map<const dsl::Tree*, std::size_t> hashes_;
};

}  // namespace

std::vector<ir::NodeId> match_nodes(const ir::Plan& plan, const ir::Plan& earlier) {
  return NodeMatcher{plan, earlier}.run();
}

}  // namespace hotgraph::passes
