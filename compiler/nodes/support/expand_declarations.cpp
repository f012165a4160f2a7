#include <fmt/core.h>

#include "compiler/codegen/statements.hpp"
#include "compiler/ir/selection.hpp"
#include "compiler/nodes/support/expander.hpp"
#include "compiler/nodes/support/node_builder.hpp"
#include "dsl/rank_paths.hpp"

namespace hotgraph::nodes {

using ir::Cell;
using ir::CellId;
using ir::ScopeId;

ScopeId Expander::add_scope(ScopeId outer) {
  plan_.scopes.push_back({.outer = outer, .file = outer == ir::none ? 0 : plan_.scopes[outer].file});
  return static_cast<ScopeId>(plan_.scopes.size() - 1);
}

void Expander::add_builtin_names() {
  auto& names = plan_.scopes[add_scope(ir::none)].names;
  names = {{"launch", ir::ValueGraph::launch}, {"i", ir::ValueGraph::index}};
  for (const char* name : {"pi", "inf", "nan"})
    names[name] = plan_.values.add_constant(*dsl::builtin_constant(name));
  names["rank"] = plan_.values.add_constant(options_.rank);
  names["ranks"] = plan_.values.add_constant(options_.ranks);
  names["sm_count"] = plan_.values.add_constant(options_.sm_count);
}

ScopeId Expander::add_file(const dsl::Document& document, GraphUse& use, const std::string& prefix) {
  const ScopeId scope = add_scope(0);
  plan_.scopes[scope].file = static_cast<std::uint32_t>(plan_.files.size());
  plan_.files.push_back({.document = &document, .scope = scope});
  const auto define = [&](const dsl::Name& name, CellId cell) {
    plan_.scopes[scope].names[name.text] = cell;
  };

  for (const dsl::Param& param : document.params) define(param.name, add_param(param, use));
  for (const dsl::Module& module : document.modules) add_module(module, prefix);
  for (const auto& declaration : document.evaluation_order) {
    if (!declaration.is_buffer) {
      const dsl::Let& let = document.lets[declaration.index];
      define(let.name, add_let(let, scope, use.scope == ir::none));
      continue;
    }
    const dsl::Buffer& buffer = document.buffers[declaration.index];
    const auto bound = use.with.find(buffer.name.text);
    if (bound != use.with.end() && (buffer.view || buffer.symbol)) {
      fail(bound->second->position, fmt::format("'{}' is a {} of its own file, and cannot be bound",
                                                buffer.name.text, buffer.view ? "view" : "variable"));
    }
    define(buffer.name, bound == use.with.end()
                            ? add_buffer(buffer, scope, prefix, buffer.view ? use.gate : ir::none)
                            : add_view(bound->second, use, buffer.type));
  }
  for (const dsl::Name& event : document.events) {
    plan_.files.back().events[event.text] = static_cast<ir::EventId>(plan_.events.size());
    plan_.events.push_back(prefix + event.text);
  }
  for (const ir::ModuleId id : plan_.files.back().modules) resolve_module(plan_.modules[id], scope);
  return scope;
}

ScopeId Expander::add_graph_scope(const dsl::GraphDefinition& graph, GraphUse& use,
                                  const std::string& prefix) {
  if (graph.imported) return add_file(*graph.imported, use, prefix);
  const ScopeId scope = add_scope(plan_.files[plan_.scopes[use.scope].file].scope);
  auto& names = plan_.scopes[scope].names;
  for (const dsl::Param& param : graph.params) names[param.name.text] = add_param(param, use);
  for (const dsl::Name& buffer : graph.buffers)
    names[buffer.text] = add_view(use.with.at(buffer.text), use, {});
  for (const dsl::Buffer& local : graph.locals)
    names[local.name.text] = add_buffer(local, scope, prefix, use.gate);
  return scope;
}

CellId Expander::add_param(const dsl::Param& param, GraphUse& use) {
  Cell cell{.name = param.name.text,
            .type = param.default_value.type(),
            .param = &param,
            .value = {.scalar = param.default_value}};
  if (use.scope == ir::none) {
    cell.kind = Cell::Kind::input;
    if (const auto chosen = overrides_.params.find(cell.name); chosen != overrides_.params.end())
      cell.value.scalar = chosen->second;
    return add_cell(std::move(cell));
  }
  const auto bound = use.with.find(param.name.text);
  if (bound == use.with.end()) return plan_.values.add_constant(param.default_value);
  cell.kind = Cell::Kind::scalar;
  cell.formulas = {plan_.resolve(use.scope, bound->second)};
  const CellId id = add_cell(std::move(cell));
  use.cells.push_back(id);
  return id;
}

CellId Expander::add_let(const dsl::Let& let, ScopeId scope, bool must_hold) {
  ir::Formula formula = plan_.resolve(scope, let.value);
  Value::Type type = Value::Type::floating;
  diagnostics_.attempt([&] { type = codegen::scalar_type(typed(plan_.values, formula), let.value->root()); });
  return add_cell({.kind = Cell::Kind::scalar,
                   .name = let.name.text,
                   .type = type,
                   .formulas = {std::move(formula)},
                   .must_hold = must_hold});
}

CellId Expander::add_buffer(const dsl::Buffer& written, ScopeId scope, const std::string& prefix,
                            CellId gate) {
  dsl::Buffer declared = written;
  ir::Buffer buffer{.name = prefix + declared.name.text,
                    .type = declared.type.value_or(ElementType::f32),
                    .memory = declared.memory,
                    .scope = scope,
                    .position = declared.name.position,
                    .is_scratch = declared.is_scratch};
  if (const auto input = overrides_.inputs.find(buffer.name); input != overrides_.inputs.end()) {
    // Another checkpoint gives the same tensors.
    const auto* own = declared.contents ? std::get_if<dsl::FilePath>(&*declared.contents) : nullptr;
    buffer.file = own != nullptr ? *own : dsl::FilePath{};
    buffer.file->path = input->second;
    buffer.file->position = buffer.position;
  } else if (declared.contents && std::holds_alternative<dsl::FilePath>(*declared.contents)) {
    buffer.file = std::get<dsl::FilePath>(*declared.contents);
  } else if (declared.contents) {
    buffer.init = &*written.contents;
  }

  const auto id = static_cast<ir::BufferId>(plan_.buffers.size());
  Cell cell{.kind = Cell::Kind::buffer, .name = buffer.name, .must_hold = true, .gate = gate, .buffer = id};
  try {
    take_type_from_code(declared, buffer);
    if (declared.view) return add_named_view(declared, buffer, gate);
  } catch (const PipelineError& error) {
    cell.value.failure = std::make_shared<const PipelineError>(error);
  }
  if (declared.shape) cell.formulas = plan_.resolve(scope, *declared.shape);
  if (buffer.file && !cell.value.failure) take_layout_from_file(declared, buffer, cell);
  cell.element = buffer.type;
  cell.structure = buffer.structure;
  cell.rank = static_cast<std::uint32_t>(declared.shape ? cell.formulas.size() : cell.value.shape.size());

  buffer.cell = add_cell(std::move(cell));
  plan_.buffer_ids[buffer.name] = id;
  plan_.buffers.push_back(std::move(buffer));
  return plan_.buffers.back().cell;
}

std::string Expander::suggest_params(const dsl::Buffer& declared, const ir::Buffer& buffer,
                                     const Cell& cell) const {
  Shape shape;
  try {
    shape = options_.probe_file(buffer, declared.type, std::nullopt).shape;
  } catch (const InputError&) {
    return {};  // The shape is not the trouble.
  }
  std::string flags;
  for (std::size_t axis = 0; axis < shape.size() && shape.size() == cell.formulas.size(); ++axis) {
    const ir::Formula& extent = cell.formulas[axis];
    const bool is_param = extent.expr->terms.size() == 1 && !extent.cells.empty() &&
                          plan_.values[extent.cells.front()].kind == Cell::Kind::input;
    if (is_param) flags += fmt::format(" --set {}={}", extent.expr->names.front(), shape[axis]);
  }
  return flags.empty() ? flags : "give the params the file's extents, as in" + flags;
}

void Expander::take_layout_from_file(const dsl::Buffer& declared, ir::Buffer& buffer, Cell& cell) const {
  try {
    buffer.file = dsl::for_rank(*buffer.file, options_.rank);
    const dsl::ExprPtr& stack = buffer.file->stack;
    buffer.tensors =
        dsl::tensor_names(*buffer.file, options_.rank,
                          stack ? structural_int(stack, buffer.scope, buffer.name, "a buffer's `stack`") : 0);
    std::optional<Shape> shape;
    if (declared.shape) {
      shape.emplace();
      for (const ir::Formula& axis : cell.formulas) shape->push_back(plan_.values.evaluate_int(axis));
    }
    FileLayout layout = options_.probe_file(buffer, declared.type, shape);
    if (layout.shape.size() > ir::most_axes) {
      throw InputError(fmt::format("'{}' gives it {} axes; the limit is {}", buffer.file->path.string(),
                                   layout.shape.size(), ir::most_axes));
    }
    buffer.type = layout.type;
    buffer.shards = std::move(layout.shards);
    cell.value.shape = std::move(layout.shape);
  } catch (const PipelineError& error) {
    cell.value.failure = std::make_shared<const PipelineError>(error);
  } catch (const InputError& error) {
    cell.value.failure = std::make_shared<const PipelineError>(std::vector{
        diagnose(buffer.file->position, fmt::format("buffer '{}': {}", buffer.name, error.message()),
                 suggest_params(declared, buffer, cell))});
  }
}

CellId Expander::add_view(const dsl::ExprPtr& bound, GraphUse& use, std::optional<ElementType> type) {
  auto reference =
      std::make_shared<ir::Reference>(refer(plan_.values, plan_.resolve(use.scope, bound), bound->root()));
  require_contiguous(*reference);
  const ElementType element = plan_.type_of(*reference);
  if (type && *type != element) {
    fail(bound->position, fmt::format("'{}' holds {}, but the graph's buffer holds {}", bound->text,
                                      to_string(element), to_string(*type)));
  }
  const CellId id = add_cell({.kind = Cell::Kind::view,
                              .name = bound->text,
                              .reference = reference,
                              .buffer = reference->buffer,
                              .element = element,
                              .rank = reference->rank,
                              .structure = plan_.values[reference->base()].structure});
  use.cells.push_back(id);
  return id;
}

void Expander::add_module(const dsl::Module& source, const std::string& prefix) {
  ir::File& file = plan_.files.back();
  file.modules.push_back(static_cast<ir::ModuleId>(plan_.modules.size()));
  const std::string& imported_as = file.document->imported_as;
  plan_.modules.push_back({.name = prefix + source.name.text,
                           .declaration = (imported_as.empty() ? "" : imported_as + ":") + source.name.text,
                           .source = &source,
                           .directory = file.document->directory});
  plan_.module_ids[plan_.modules.back().name] = file.modules.back();
}

void Expander::resolve_module(ir::Module& module, ScopeId scope) {
  const dsl::Module& source = *module.source;
  for (const auto& define : source.defines) {
    plan_.values.mark(module.defines.emplace_back(plan_.resolve(scope, define.second)), ir::in_defines);
  }
  for (const dsl::Module::Constant& constant : source.constants) {
    std::vector<ir::Formula>& formulas = module.constants.emplace_back();
    constant.value.for_each_expression([&](const dsl::ExprPtr& value) {
      plan_.values.mark(formulas.emplace_back(plan_.resolve(scope, value)), ir::in_constants);
    });
  }
}

CellId Expander::add_cell(Cell cell) {
  const CellId id = plan_.values.add(std::move(cell));
  const Cell& added = plan_.values[id];
  if (added.must_hold && added.value.failure) diagnostics_.add(*added.value.failure);
  return id;
}

CellId Expander::add_derived(const dsl::ExprPtr& expr, std::vector<CellId> cells, Value::Type type) {
  return add_cell({.kind = Cell::Kind::scalar, .type = type, .formulas = {{expr, std::move(cells)}}});
}

CellId Expander::add_both(CellId first, CellId second) {
  return first == ir::ValueGraph::always ? second : add_derived(both_, {first, second}, Value::Type::boolean);
}

}  // namespace hotgraph::nodes
