#include "engine/build/build.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <tuple>

#include "compiler/bind/bind.hpp"
#include "compiler/lower/leaves.hpp"
#include "compiler/plan/edges.hpp"
#include "engine/build/edited_init.hpp"
#include "engine/data/checks.hpp"
#include "hotgraph/array_files.hpp"
#include "runtime/api/failures.hpp"

namespace hotgraph::detail {
namespace {

lower::FileLayout probe_file(const plan::Buffer& buffer, std::optional<ElementType> type,
                             const std::optional<Shape>& shape) {
  const ArrayLayout layout = probe_array(buffer.file->path, {type, shape});
  return {*layout.type, *layout.shape};
}

plan::Plan expand_recipe(const Workshop& shop, const Definition& definition, const lower::Choices& choices,
                         const Recipe& recipe, const Build* previous, Diagnostics& diagnostics) {
  // Only a reload looks at a data file again: it may have changed or gone since its contents were taken.
  const auto known_or_probe = [&](const plan::Buffer& buffer, std::optional<ElementType> type,
                                  const std::optional<Shape>& shape) {
    if (previous != nullptr && recipe.policy != ModulePolicy::reread) {
      if (const auto id = previous->plan.buffer_ids.find(buffer.name);
          id != previous->plan.buffer_ids.end()) {
        return lower::FileLayout{previous->storage[id->second].type, previous->storage[id->second].shape};
      }
    }
    return probe_file(buffer, type, shape);
  };
  const Communicator& ranks = shop.engine().options().communicator;
  return lower::expand(
      definition.document, definition.edits, choices,
      {known_or_probe, shop.device().limits.memory_bytes, recipe.launch, ranks.rank(), ranks.size()},
      diagnostics);
}

}  // namespace

plan::Plan expand_definition(const Definition& definition, const lower::Choices& choices,
                             Diagnostics& diagnostics) {
  return lower::expand(definition.document, definition.edits, choices,
                       {probe_file, runtime::DeviceLimits{}.memory_bytes}, diagnostics);
}

Build::Build(Workshop& shop, Recipe recipe, const Build* previous, Diagnostics& diagnostics)
    : definition(std::move(recipe.definition)),
      choices(std::move(recipe.choices)),
      plan(expand_recipe(shop, definition, choices, recipe, previous, diagnostics)),
      modules(shop, plan),
      was_set(plan.cells.size()),
      shop_(shop) {
  for (const auto& entry : choices.params) was_set[cell_of(find_param(*plan.document, entry.first))] = true;
  const ModuleSet* old_modules = previous == nullptr ? nullptr : &previous->modules;
  modules.load(old_modules, recipe.policy, diagnostics);
  lower::lower_leaves(plan, *this, diagnostics);
  modules.load_generated(old_modules, diagnostics);
  plan.edges = plan::infer_edges(plan);

  provide_buffers(recipe, previous, diagnostics);
  if (previous != nullptr && recipe.policy == ModulePolicy::reread && diagnostics.empty())
    find_edited_contents(*previous, recipe.follow_inputs);
  provide_events(recipe, previous);
  take_over_helpers(previous);
  if (previous != nullptr && recipe.policy != ModulePolicy::reread) return;
  for (const dsl::Check& check : plan.document->checks) {
    // The file that a check compares with may be one that a launch writes.
    if (shop.is_dry() || !std::holds_alternative<dsl::FilePath>(check.expected))
      diagnostics.attempt([&] { (void)data::BufferCheck{plan, check}; });
  }
}

const Storage* Build::storage_like(const plan::Buffer& buffer) const {
  const auto id = plan.buffer_ids.find(buffer.name);
  return id != plan.buffer_ids.end() && plan.buffers[id->second].type == buffer.type ? &storage[id->second]
                                                                                     : nullptr;
}

Storage Build::provide_buffer(plan::BufferId id, const Recipe& recipe, const Storage* old) {
  const plan::Buffer& buffer = plan.buffers[id];
  const bool is_resized = old != nullptr && old->shape != plan.shape_of(id);
  if (is_resized) resized.push_back(buffer.name);
  if (const auto given = recipe.memory.find(buffer.name); given != recipe.memory.end())
    return adopt_storage(shop_, plan, id, given->second);
  if (is_resized) require_resizable(plan, id, *old, recipe.policy == ModulePolicy::reread);
  if (old != nullptr && !is_resized) {
    if (old->memory->kind() == buffer.memory || (old->is_bound && buffer.memory == MemoryKind::device))
      return *old;
    if (old->is_bound || !old->exported.expired()) {
      fail(buffer.position, fmt::format("buffer '{}' cannot become {} memory while it is bound or exported",
                                        buffer.name, to_string(buffer.memory)));
    }
  }
  check_contents(plan, id);
  if (buffer.memory == MemoryKind::managed && !host_can_reach(buffer.memory)) {
    shop_.engine().warn(
        fmt::format("buffer '{}' is managed memory, which the host cannot touch while this device is busy; "
                    "host nodes get a staged copy",
                    buffer.name));
  }
  return allocate_storage(shop_, plan, id);
}

void Build::provide_buffers(const Recipe& recipe, const Build* previous, Diagnostics& diagnostics) {
  storage.resize(plan.buffers.size());
  for (plan::BufferId id = 0; id < storage.size(); ++id) {
    const plan::Buffer& buffer = plan.buffers[id];
    if (diagnostics.attempt([&] {
          storage[id] =
              provide_buffer(id, recipe, previous == nullptr ? nullptr : previous->storage_like(buffer));
        }))
      continue;
    // Nothing will run, but the nodes that use it are still checked.
    storage[id].memory = shop_.allocate(buffer.name, buffer.memory, 0);
  }
  if (diagnostics.empty() && !shop_.is_dry()) {
    for (const auto& entry : recipe.memory) (void)find_buffer(entry.first);
    check_writes_to_bound(plan, storage);
  }
  if (previous == nullptr) return;
  for (plan::BufferId id = 0; id < previous->storage.size(); ++id) {
    const plan::Buffer& buffer = previous->plan.buffers[id];
    if (storage_like(buffer) == nullptr)
      dropped.push_back(fmt::format("{} of buffer '{}'",
                                    previous->storage[id].is_bound ? "binding" : "contents", buffer.name));
  }
}

void Build::find_edited_contents(const Build& previous, bool follows_inputs) {
  for (plan::BufferId id = 0; id < storage.size(); ++id) {
    const plan::Buffer& buffer = plan.buffers[id];
    const Storage* old = previous.storage_like(buffer);
    if (old == nullptr || storage[id].is_bound) continue;
    const plan::Buffer& was = previous.plan.buffers[previous.find_buffer(buffer.name)];
    FileVersion file = FileVersion::of(buffer);
    if (file.path == old->file.path && (!follows_inputs || file.stamp == old->file.stamp) &&
        !is_init_edited(previous.plan, was, plan, buffer, follows_inputs))
      continue;
    storage[id].file = std::move(file);
    refilled.push_back(buffer.name);
  }
}

void Build::provide_events(const Recipe& recipe, const Build* previous) {
  std::map<std::string_view, EventSlot> before;
  for (plan::EventId id = 0; previous != nullptr && id < previous->events.size(); ++id)
    before[previous->plan.events[id]] = previous->events[id];
  for (const std::string& name : plan.events) {
    auto kept = before.extract(name);
    events.push_back(kept ? std::move(kept.mapped()) : EventSlot{shop_.create_event()});
  }
  for (const auto& [name, slot] : before) {
    if (slot.is_bound) dropped.push_back(fmt::format("binding of event '{}'", name));
  }
  for (const auto& [name, event] : recipe.events) events[find_event(name)] = {event, true};
  require_distinct_events();
}

void Build::require_distinct_events() const {
  for (plan::EventId id = 0; id < events.size(); ++id) {
    if (!events[id].is_bound) continue;
    for (plan::EventId other = 0; other < events.size(); ++other) {
      if (other == id || events[other].event != events[id].event) continue;
      throw InputError(fmt::format("cannot bind event '{}': event '{}' is the same one", plan.events[id],
                                   plan.events[other]));
    }
  }
}

void Build::take_over_helpers(const Build* previous) {
  if (previous != nullptr && previous->plan.scratch == plan.scratch) {
    scratch_ = previous->scratch_;
  } else if (plan.scratch_bytes > 0) {
    scratch_ = shop_.allocate("(scratch)", MemoryKind::device, plan.scratch_bytes);
    shop_.clear(scratch_);
  }
  if (previous == nullptr) return;
  fault_record_ = previous->fault_record_;
  all_memory_ = previous->all_memory_;
  for (const auto& entry : previous->staging_) {
    if (plan.node_ids.contains(entry.first.first)) staging_.insert(entry);
  }
}

plan::Layout Build::lay_out(const Build* like) {
  plan::Layout layout =
      plan::lay_out(plan, plan.edges, like == nullptr ? plan::Junctions{} : like->junctions);
  adopt(layout, {});
  return layout;
}

std::optional<plan::Layout> Build::lay_out_reordered(const Build& like) {
  const std::vector<plan::NodeId> counterparts = plan::match_nodes(plan, like.plan);
  if (counterparts.empty()) return std::nullopt;
  plan::Layout layout = plan::lay_out(plan, plan.edges, plan::junctions_of(counterparts, like.junctions));
  plan::Places places = plan::place_ops(layout, counterparts, like.op_owners);
  if (std::ranges::is_sorted(places)) return std::nullopt;
  plan::move_ops(layout, places);
  adopt(layout, std::move(places));
  return layout;
}

void Build::adopt(const plan::Layout& layout, plan::Places places) {
  junctions = layout.junctions;
  op_owners = layout.owners;
  op_places = std::move(places);
  for (plan::NodeId id = 0; id < plan.nodes.size(); ++id) plan.nodes[id].first_op = layout.first_op[id];
}

void Build::bind_all(runtime::OpGraph& ops, const runtime::OpGraph* live, Diagnostics& diagnostics) {
  std::vector<runtime::Op> own;
  std::set<std::tuple<std::string, int, int>> reported;
  for (const plan::Node& node : plan.nodes) {
    if (diagnostics.full()) return;
    own.resize(node.op_count);
    try {
      bind::bind_node(plan, node, *this, own, live == nullptr ? nullptr : live->data() + node.first_op);
    } catch (const PipelineError& error) {
      // One line of a child or a loop would otherwise be reported for each use of it.
      for (const Diagnostic& found : error.diagnostics()) {
        if (found.line == 0 || reported.emplace(found.file, found.line, found.column).second)
          diagnostics.add(found);
      }
    }
    for (std::uint32_t k = 0; k < node.op_count; ++k) ops[node.first_op + k].op = std::move(own[k]);
  }
}

void Build::fill_new_memory(const Build* previous) {
  for (plan::BufferId id = 0; id < storage.size(); ++id) {
    const Storage* old = previous == nullptr ? nullptr : previous->storage_like(plan.buffers[id]);
    if (storage[id].is_bound || (old != nullptr && old->memory == storage[id].memory)) continue;
    const bool starts_afresh = std::ranges::count(refilled, plan.buffers[id].name) > 0;
    fill_storage(shop_, plan, modules, id, storage[id], starts_afresh ? nullptr : old);
  }
}

std::deque<std::function<void()>> Build::prepare_refills(const Build* previous) const {
  std::deque<std::function<void()>> steps;
  for (const std::string& name : refilled) {
    const plan::BufferId id = find_buffer(name);
    if (previous->storage_like(plan.buffers[id])->memory == storage[id].memory)
      steps.push_back(prepare_contents(shop_, plan, id, storage[id]));
  }
  return steps;
}

Recipe Build::recipe() const {
  Recipe again{definition, choices};
  for (const dsl::Param& param : plan.document->params) {
    if (const plan::CellId cell = cell_of(param); was_set[cell])
      again.choices.params[param.name.text] = plan.cells.value(cell).scalar;
  }
  return again;
}

plan::Plan Build::expand_with(const ParamValues& params) const {
  Recipe other = recipe();
  for (const auto& [name, value] : params) other.set_param(name, value);
  Diagnostics ignored;
  return expand_recipe(shop_, definition, other.choices, other, this, ignored);
}

plan::BufferId Build::find_buffer(std::string_view name) const {
  if (const auto found = plan.buffer_ids.find(name); found != plan.buffer_ids.end()) return found->second;
  std::vector<std::string> known;
  known.reserve(plan.buffers.size());
  for (const plan::Buffer& buffer : plan.buffers) known.push_back(buffer.name);
  refuse_unknown("buffer", name, known);
}

plan::EventId Build::find_event(std::string_view name) const {
  const auto found = std::ranges::find(plan.events, name);
  if (found == plan.events.end()) refuse_unknown("event", name, plan.events);
  return static_cast<plan::EventId>(found - plan.events.begin());
}

const std::vector<plan::NodeId>& Build::find_nodes(const std::string& path) const {
  return nodes_at(plan, definition, path);
}

const jit::KernelSignature* Build::registered_kernel(const std::string& name) const {
  const RegisteredKernel* registered = shop_.engine().kernel(name);
  return registered == nullptr ? nullptr : &registered->signature;
}

plan::Callable Build::callback(const std::string& name) const {
  const auto own = definition.callbacks.find(name);
  return own == definition.callbacks.end() ? shop_.engine().callback(name, false)
                                           : plan::Callable{own->second};
}

std::vector<std::string> Build::callback_names() const {
  std::vector<std::string> names = shop_.engine().callback_names(false);
  for (const auto& entry : definition.callbacks) names.push_back(entry.first);
  return names;
}

bool Build::host_can_reach(MemoryKind kind) const {
  return kind == MemoryKind::pinned ||
         (kind == MemoryKind::managed && shop_.device().concurrent_managed_access);
}

std::shared_ptr<const runtime::Channel> Build::channel() const {
  return shop_.engine().channel(shop_.is_dry());
}

std::shared_ptr<const runtime::MemoryList> Build::all_memory() {
  std::shared_ptr<const runtime::MemoryList> all = all_memory_.lock();
  if (all && std::ranges::equal(*all, storage, {}, {}, &Storage::memory)) return all;
  runtime::MemoryList present(storage.size());
  std::ranges::transform(storage, present.begin(), &Storage::memory);
  all_memory_ = all = std::make_shared<const runtime::MemoryList>(std::move(present));
  return all;
}

const std::shared_ptr<runtime::Memory>& Build::fault_record() {
  if (!fault_record_) {
    fault_record_ = shop_.allocate("(fault record)", MemoryKind::pinned, sizeof(runtime::FaultRecord));
    if (shop_.is_dry()) return fault_record_;
    std::memset(fault_record_->address(), 0, sizeof(runtime::FaultRecord));
    static_assert(offsetof(codegen::Fault, code) == 0 && codegen::Fault::none == 0 &&
                  sizeof(codegen::Fault) <= offsetof(runtime::FaultRecord, halted));
    shop_.queue().watch_faults(fault_record_);
  }
  return fault_record_;
}

std::shared_ptr<runtime::Memory> Build::staging(const std::string& node, std::size_t argument,
                                                std::size_t bytes) {
  std::shared_ptr<runtime::Memory>& held = staging_[{node, argument}];
  if (!held || held->bytes() < bytes || held->bytes() / 4 > std::max<std::size_t>(bytes, 1 << 16)) {
    held = shop_.allocate(fmt::format("(staging for node '{}')", node), MemoryKind::pinned, bytes);
  }
  return held;
}

const std::vector<plan::NodeId>& nodes_at(const plan::Plan& plan, const Definition& definition,
                                          const std::string& path) {
  if (const auto found = plan.node_ids.find(path); found != plan.node_ids.end()) return found->second;
  (void)dsl::find_node(*definition.document, definition.edits, path);
  throw InputError(fmt::format("there is no node '{}': its 'for' has no such pass", path));
}

}  // namespace hotgraph::detail
