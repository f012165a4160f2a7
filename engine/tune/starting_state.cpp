#include "engine/tune/starting_state.hpp"

#include <algorithm>

#include "engine/instance/filler.hpp"
#include "runtime/support/overloaded.hpp"

namespace hotgraph::detail {
namespace {

/// By buffer.
std::vector<bool> find_written_buffers(const ir::Plan& plan) {
  std::vector<bool> written(plan.buffers.size());
  for (const ir::Node& node : plan.nodes) {
    if (node.indirect == runtime::IndirectAccess::writes) written.assign(written.size(), true);
    for (const ir::Operand& operand : node.operands) {
      if (operand.writes) written[operand.reference.buffer] = true;
    }
    for (const auto& [first, second] : node.content_swaps) written[first] = written[second] = true;
  }
  for (ir::BufferId id = 0; id < written.size(); ++id) {
    if (plan.buffers[id].module == ir::none) continue;
    for (const jit::Global& global : plan.modules[plan.buffers[id].module].compiled->globals.all) {
      if (global.is_state && global.symbol == plan.symbol_of(id)) written[id] = true;
    }
  }
  return written;
}

std::function<void()> copy_step(const Session& session, const runtime::Span& from, const runtime::Span& to) {
  return [&session, from, to] { session.queue().copy(from, to); };
}

}  // namespace

void ValuesRead::add(const ir::Plan& plan, ir::ScopeId scope, const dsl::ExprPtr& expr) {
  if (!expr) return;
  for (const ir::CellId cell : plan.resolve(scope, expr).cells) {
    const ir::CellValue& value = plan.values[cell].value;
    values.emplace_back(value.scalar, value.offset, value.shape);
    cells.push_back(cell);
  }
}

void ValuesRead::add(const ir::Plan& plan, ir::ScopeId scope, const dsl::Contents& contents) {
  std::visit(Overloaded{[&](const dsl::ExprPtr& expr) { add(plan, scope, expr); },
                        [&](const dsl::ListContents& list) {
                          for (const dsl::ExprPtr& expr : list.values) add(plan, scope, expr);
                        },
                        [&](const dsl::RandomContents& random) { add(plan, scope, random.seed); },
                        [&](const dsl::FilePath& file) { add(plan, scope, file.stack); }},
             contents);
}

StartingState::StartingState(const Instance& original) {
  const std::vector<bool> written = find_written_buffers(original.plan);
  for (ir::BufferId id = 0; id < written.size(); ++id) {
    const ir::Buffer& buffer = original.plan.buffers[id];
    const Storage& storage = original.storage[id];
    // An exported buffer may have been written, and a file need not be read again. A variable has an
    // initializer, which may follow a point's `defines`.
    const bool may_be_input =
        buffer.init == nullptr && buffer.module == ir::none && (!written[id] || !storage.exported.expired());
    if (!buffer.is_scratch && (storage.is_bound || storage.was_written || may_be_input))
      inputs_[buffer.name] = storage;
  }
}

void StartingState::share_inputs(const ir::Plan& plan, GraphSpec& spec) const {
  const std::vector<bool> written = find_written_buffers(plan);
  for (ir::BufferId id = 0; id < written.size(); ++id) {
    const ir::Buffer& buffer = plan.buffers[id];
    const auto input = inputs_.find(buffer.name);
    if (input == inputs_.end() || buffer.module != ir::none) continue;
    const Storage& storage = input->second;
    // The caller's graph would refuse to write read-only memory, and so must the new one.
    if (written[id] && !storage.read_only) continue;
    // These are seldom resized, and a model's weights may not fit twice.
    if (!(storage.is_bound || buffer.file) || storage.shape != plan.values.value(buffer.cell).shape) continue;
    spec.memory[buffer.name] = {.address = storage.memory->address(),
                                .type = storage.type,
                                .count = static_cast<std::size_t>(element_count(storage.shape)),
                                .owner = storage.memory,
                                .read_only = true};
  }
}

StartingState::Step StartingState::prepare(const Session& session, Instance& instance, ir::BufferId id,
                                           bool is_new) const {
  const ir::Buffer& buffer = instance.plan.buffers[id];
  const Storage& storage = instance.storage[id];
  if (const auto input = inputs_.find(buffer.name); input != inputs_.end()) {
    const Storage& given = input->second;
    if (given.shape == storage.shape) return copy_step(session, given.span(), storage.span());
    if (given.is_bound) require_resizable(instance.plan, id, given, false);
    // It keeps what a resize of the caller's graph would.
    if (Filler::carries_over(buffer, given, storage))
      return Filler{session, instance.plan}.fill(id, storage, &given, instance.modules);
  }
  const auto* expr = std::get_if<dsl::ExprPtr>(buffer.init);
  const bool is_uniform =
      expr != nullptr &&
      std::ranges::count(instance.plan.resolve(buffer.scope, *expr).cells, ir::ValueGraph::index) == 0;
  if (!is_new || buffer.init == nullptr || is_uniform)
    return Filler{session, instance.plan}.refill(id, storage);

  // It has just been filled, and evaluating a large `init` again would take longer than many points.
  const std::size_t bytes = storage.memory->bytes();
  const runtime::Span kept{session.allocate(buffer.name, MemoryKind::device, bytes), 0, bytes};
  copy_step(session, storage.span(), kept)();
  return copy_step(session, kept, storage.span());
}

void StartingState::follow_variables(const Instance& instance) {
  for (ir::ModuleId id = 0; id < instance.plan.modules.size(); ++id) {
    const std::shared_ptr<const ModuleVariables>& loaded = instance.modules.variables(id);
    if (!loaded) continue;
    Variables& known = variables_[instance.plan.modules[id].name];
    if (known.of != loaded) {
      std::vector<Step> fills;
      for (const jit::Global& global : instance.plan.modules[id].compiled->globals.all) {
        if (global.is_state && loaded->find(global.symbol))
          fills.push_back(loaded->prepare_reset(global.symbol));
      }
      known = {loaded, std::move(fills)};
    }
    for (const Step& fill : known.fills) each_launch_.push_back(&fill);
  }
}

void StartingState::follow(const Session& session, Instance& instance, bool is_new) {
  const ir::Plan& plan = instance.plan;
  each_launch_.clear();
  if (is_new) {
    contents_.clear();
    variables_.clear();
  }
  // First, since a variable that is a buffer may have an `init` too.
  follow_variables(instance);
  const std::vector<bool> written = find_written_buffers(plan);
  for (ir::BufferId id = 0; id < written.size(); ++id) {
    const ir::Buffer& buffer = plan.buffers[id];
    const Storage& storage = instance.storage[id];
    if (buffer.is_scratch || storage.is_bound || storage.memory->bytes() == 0) continue;
    ValuesRead read;
    if (buffer.init != nullptr) read.add(plan, buffer.scope, *buffer.init);
    Contents& known = contents_[buffer.name];
    if (known.memory.lock() != storage.memory || known.read.values != read.values) {
      known = {};  // Its copy may be in the way of the next.
      known = {storage.memory, std::move(read), prepare(session, instance, id, is_new)};
    }
    if (written[id]) {
      each_launch_.push_back(&known.fill);
    } else {
      known.fill();
    }
  }
}

void StartingState::restore(Instance& instance) const {
  for (const Step* fill : each_launch_) (*fill)();
  // `constants` may set a `__device__` variable.
  if (!variables_.empty()) instance.modules.forget_sent_constants();
  instance.modules.send_constants();
}

}  // namespace hotgraph::detail
