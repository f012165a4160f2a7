#include "tests/soak/harness/shrink.hpp"

#include <algorithm>
#include <utility>

namespace hotgraph::soak {
namespace {

/// Whether the nodes in its bodies use names that it binds.
bool binds_names(const model::Node& node) {
  using enum model::Kind;
  return node.kind == child || node.kind == limited_for || node.kind == plain_for;
}
bool binds_names(const user_kernels::Node&) { return false; }

class Shrinker {
 public:
  Shrinker(Case& subject, const std::function<bool(const Case&)>& fails) : case_(subject), fails_(fails) {}

  /// Returns whether the case has become smaller.
  bool pass() {
    has_shrunk_ = false;
    std::visit(
        [&](auto& subject) {
          remove_items(subject.steps);
          shrink_list(subject.pipeline.nodes);
          shrink_rest(subject.pipeline);
        },
        case_);
    return has_shrunk_;
  }

 private:
  void shrink_rest(model::Pipeline& pipeline) {
    // A child has its own copy of its definition.
    try_value(pipeline.definitions, std::vector<model::Nodes>(pipeline.definitions.size()));
    try_value(pipeline.names_all_kernels, false);
    try_value(pipeline.layout.has_pointers, false);
  }

  void shrink_rest(user_kernels::Pipeline& pipeline) {
    remove_items(pipeline.palette);
    try_value(pipeline.names_all_kernels, false);
  }

  /// Gives a part of the case another value, and keeps that if the case still fails.
  template <class T>
  bool try_value(T& part, T value) {
    if (part == value) return false;
    std::swap(part, value);
    if (fails_(case_)) return has_shrunk_ = true;
    std::swap(part, value);
    return false;
  }

  /// In runs that halve in length, from the end, since what follows a failure has no part in it.
  template <class T>
  void remove_items(std::vector<T>& items) {
    for (std::ptrdiff_t run = std::ssize(items); run > 0; run /= 2) {
      for (std::ptrdiff_t end = std::ssize(items); end > 0; end -= run) {
        std::vector<T> fewer = items;
        fewer.erase(fewer.begin() + std::max<std::ptrdiff_t>(end - run, 0), fewer.begin() + end);
        try_value(items, std::move(fewer));
      }
    }
  }

  /// Tries each body in the place of its node.
  template <class Nodes>
  bool unwrap(Nodes& nodes, std::ptrdiff_t at) {
    const auto node = nodes[at];
    if (binds_names(node)) return false;
    return std::ranges::any_of(node.bodies, [&](const Nodes& body) {
      Nodes flatter = nodes;
      flatter.insert(flatter.erase(flatter.begin() + at), body.begin(), body.end());
      return try_value(nodes, std::move(flatter));
    });
  }

  template <class Nodes>
  void shrink_list(Nodes& nodes) {
    remove_items(nodes);
    for (std::ptrdiff_t at = std::ssize(nodes); at-- > 0;) {
      if (unwrap(nodes, at)) continue;
      for (Nodes& body : nodes[at].bodies) shrink_list(body);
    }
  }

  Case& case_;
  const std::function<bool(const Case&)>& fails_;
  bool has_shrunk_ = false;
};

}  // namespace

Case shrink(Case subject, const std::function<bool(const Case&)>& fails) {
  Shrinker shrinker{subject, fails};
  while (shrinker.pass()) {
  }
  return subject;
}

}  // namespace hotgraph::soak
