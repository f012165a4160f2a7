#include "engine/api/pipeline_state.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/instance/draft.hpp"

namespace hotgraph::detail {
namespace {

/// With the params at their defaults.
Program expand_with_defaults(Definition definition) {
  Diagnostics diagnostics;
  Program program = expand_only({std::move(definition)}, nullptr, nullptr, diagnostics);
  diagnostics.throw_if_any();
  return program;
}

/// Nothing has been compiled, so what follows the size of a `symbol` or a struct is unknown.
template <class Question>
auto ask_node(const Program& program, const std::string& path, const Question& question) {
  const ir::Plan& plan = program.plan;
  try {
    if (plan.node_ids.contains(path) || std::ranges::none_of(plan.modules, &ir::Module::gives_types))
      return question(plan, program.find_node(path));
  } catch (const PipelineError& error) {
    if (!error.diagnostics().empty()) throw;
  }
  throw InputError(fmt::format(
      "node '{}' depends on a buffer whose type comes from a module; ask a graph of the pipeline", path));
}

}  // namespace

PipelineState::PipelineState(const PipelineState& other) {
  const std::scoped_lock lock{other.mutex_};
  origin_ = other.origin_;
  definition_ = other.definition_;
  is_stale_ = other.is_stale_;
}

void PipelineState::read_if_stale() {
  if (!is_stale_) return;
  Diagnostics diagnostics;
  definition_.read(origin_, diagnostics);
  diagnostics.throw_if_any();
  is_stale_ = false;
}

Definition PipelineState::definition() {
  const std::scoped_lock lock{mutex_};
  read_if_stale();
  return definition_;
}

void PipelineState::add(Origin::Addition addition) {
  const std::scoped_lock lock{mutex_};
  origin_.additions.push_back(std::move(addition));
  is_stale_ = true;
}

dsl::NodePtr PipelineState::find_node(const std::string& path) {
  const std::scoped_lock lock{mutex_};
  read_if_stale();
  return dsl::find_node(*definition_.document, definition_.edits, path);
}

Field PipelineState::current_fields(const std::string& path) {
  return from_tree(ask_node(expand_with_defaults(definition()), path, nodes::current_fields));
}

bool PipelineState::is_enabled(const std::string& path) {
  return ask_node(expand_with_defaults(definition()), path,
                  [](const ir::Plan& plan, const ir::Node& node) { return plan.is_enabled(node); });
}

UpdateReport PipelineState::apply(const Changes& changes, UpdateOptions /*options*/) {
  const std::scoped_lock lock{mutex_};
  std::vector<std::string> paths;
  for (const auto& [path, edit] : changes.edits) {
    read_if_stale();
    definition_.edit(path, edit);
    paths.push_back(path);
  }
  for (const auto& [name, callback] : changes.callbacks) definition_.callbacks[name] = callback;
  definition_.drop_unused_own_callbacks();
  return {.nodes = NameList{std::move(paths)}};
}

}  // namespace hotgraph::detail
