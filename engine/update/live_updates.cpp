#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "compiler/nodes/support/node_body.hpp"
#include "engine/update/live_graph.hpp"
#include "runtime/support/sort_unique.hpp"

namespace hotgraph::detail {
namespace {

/// The start of a pipeline is often a valid one, which would drop every buffer that comes after the cut.
void refuse_half_written(const dsl::Document& before, const dsl::Document& now) {
  using Pair = std::pair<const dsl::Document*, const dsl::Document*>;
  std::set<Pair> seen;
  for (std::vector<Pair> pending{{&before, &now}}; !pending.empty();) {
    const auto [was, is] = pending.back();
    pending.pop_back();
    if (is->lacks_nodes && !was->lacks_nodes) {
      fail(*is->lacks_nodes, "the file has no 'nodes' any more, so it seems to be only partly written",
           "to remove every node, write `nodes: []`");
    }
    for (const dsl::GraphDefinition& graph : is->graphs) {
      const dsl::GraphDefinition* old = was->find_graph(graph.name.text);
      if (old == nullptr || !old->imported || !graph.imported) continue;
      if (const Pair imports{old->imported.get(), graph.imported.get()}; seen.insert(imports).second)
        pending.push_back(imports);
    }
  }
}

/// Keeps the overrides that the spec's new document still has a place for, and returns the others.
std::vector<std::string> carry_overrides(GraphSpec& spec) {
  std::vector<std::string> dropped;
  const auto attempt = [&](std::string what, const auto& step) {
    try {
      step();
    } catch (const InputError&) {
      dropped.push_back(std::move(what));
    }
  };
  for (const auto& param : std::exchange(spec.overrides.params, {})) {
    attempt(fmt::format("value of param '{}'", param.first),
            [&] { spec.set_param(param.first, param.second); });
  }
  for (const auto& input : std::exchange(spec.overrides.inputs, {})) {
    attempt(fmt::format("input file of buffer '{}'", input.first),
            [&] { spec.set_input(input.first, input.second); });
  }
  return dropped;
}

}  // namespace

LiveGraph::LiveGraph(std::shared_ptr<EngineState> engine, GraphSpec spec)
    : state_{Session::live(std::move(engine), spec.overrides.optimize), spec.overrides.optimize} {
  updater_.run({.options = {.allow_rebuild = true}}, [&] { updater_.replace(std::move(spec)); });
}

UpdateReport LiveGraph::apply(const Changes& changes, UpdateOptions options) {
  Lock held = lock();
  return updater_.run({options, &held}, [&] { updater_.stage(changes); });
}

UpdateReport LiveGraph::set(std::string_view name, Value value, UpdateOptions options) {
  Lock held = lock();
  return updater_.run({options, &held}, [&] {
    const dsl::Param& param = find_param(*plan().document, name);
    updater_.set(plan().find(param.name.text), dsl::accept_value(param, value));
  });
}

void LiveGraph::refresh(ParamKey& key) {
  if (key.plan_number == state_.plan_number) return;
  key.param = &find_param(*plan().document, key.name);
  key.cell = plan().find(key.name);
  key.plan_number = state_.plan_number;
}

UpdateReport LiveGraph::set(ParamKey& key, Value value, UpdateOptions options) {
  Lock held = lock();
  return updater_.run({options, &held}, [&] {
    refresh(key);
    updater_.set(key.cell, dsl::accept_value(*key.param, value));
  });
}

Value LiveGraph::get(ParamKey& key) {
  const Lock held = lock();
  refresh(key);
  return plan().values.value(key.cell).scalar;
}

Value LiveGraph::get(std::string_view name) {
  const Lock held = lock();
  const dsl::Symbol* symbol = plan().document->names.find(name);
  if (symbol == nullptr || symbol->kind != dsl::Symbol::Kind::let) (void)find_param(*plan().document, name);
  return plan().values.value(plan().find(std::string{name})).scalar;
}

UpdateReport LiveGraph::update(const Definition& definition, UpdateOptions options) {
  Lock held = lock();
  Update update{options, &held, updater_.take_turn(held)};
  state_.sources_of_failed_reload.clear();
  return replace_definition(std::move(update), definition, {});
}

UpdateReport LiveGraph::reload(UpdateOptions options) {
  Lock held = lock();
  Update update{options, &held, updater_.take_turn(held)};
  const std::shared_ptr<const Origin> origin = state_.program->spec.definition.origin;
  held.unlock();
  Diagnostics mistakes;
  Definition definition;
  definition.read(origin->reloaded(), mistakes);
  held.lock();
  state_.sources_of_failed_reload = definition.imports;
  refuse_half_written(*plan().document, *definition.document);
  return replace_definition(std::move(update), definition, mistakes);
}

UpdateReport LiveGraph::replace_definition(Update update, const Definition& definition,
                                           const Diagnostics& mistakes) {
  const bool follows_inputs = update.options.follow_inputs;
  std::vector<std::string> dropped;
  UpdateReport report = updater_.run(std::move(update), [&] {
    GraphSpec spec = state_.program->current_spec();
    Definition old = std::exchange(spec.definition, definition);
    spec.policy = ModulePolicy::reread;
    spec.follow_inputs = follows_inputs;
    dropped = carry_overrides(spec);
    for (const auto& [path, edit] : old.edits) {
      old.callbacks.erase(own_callback_name(path));
      if (!definition.edits.contains(path)) dropped.push_back(fmt::format("edit of node '{}'", path));
    }
    spec.definition.callbacks.merge(old.callbacks);
    updater_.replace(std::move(spec), mistakes);
  });
  report.dropped.insert(report.dropped.begin(), dropped.begin(), dropped.end());
  state_.sources_of_failed_reload.clear();
  return report;
}

dsl::NodePtr LiveGraph::find_node(const std::string& path) {
  const Lock held = lock();
  return state_.program->find_node(path).source;
}

Field LiveGraph::current_fields(const std::string& path) {
  const Lock held = lock();
  return from_tree(nodes::current_fields(plan(), state_.program->find_node(path)));
}

bool LiveGraph::is_enabled(const std::string& path) {
  const Lock held = lock();
  return plan().is_enabled(state_.program->find_node(path));
}

std::vector<std::filesystem::path> LiveGraph::sources() {
  const Lock held = lock();
  std::vector<std::filesystem::path> files = passes::module_sources(plan());
  const Definition& definition = state_.program->spec.definition;
  if (!definition.origin->file.empty()) files.push_back(definition.origin->file);
  files.insert(files.end(), definition.imports.begin(), definition.imports.end());
  files.insert(files.end(), state_.sources_of_failed_reload.begin(), state_.sources_of_failed_reload.end());
  for (std::filesystem::path& file : files) file = file.lexically_normal();
  sort_unique(files);
  return files;
}

}  // namespace hotgraph::detail
