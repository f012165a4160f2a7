#include "engine/instance/instance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <functional>
#include <iterator>
#include <map>
#include <set>

#include "engine/data/checks.hpp"
#include "engine/instance/edited_init.hpp"
#include "engine/instance/filler.hpp"
#include "runtime/api/descriptors.hpp"
#include "runtime/api/failures.hpp"

namespace hotgraph::detail {

Instance::Instance(Session& session, const Program& source, const Instance* previous,
                   Diagnostics& diagnostics)
    : program(source),
      modules(session, plan, previous == nullptr ? nullptr : &previous->modules, source.spec.policy,
              diagnostics),
      session_(session) {
  const bool rereads = program.spec.policy == ModulePolicy::reread;
  differences.recompiled = modules.recompiled();
  provide_buffers(previous, diagnostics);
  if (previous != nullptr && rereads && diagnostics.empty()) find_edited_contents(*previous);
  provide_events(previous);
  take_over_helpers(previous);
  if (previous != nullptr && !rereads) return;
  io::DataFiles files;
  for (const dsl::Check& check : plan.document->checks) {
    // The file that a check compares with may be one that a launch writes.
    if (session.is_dry() || !std::holds_alternative<dsl::FilePath>(check.expected))
      diagnostics.attempt([&] { (void)data::BufferCheck{plan, check, files}; });
  }
}

const Storage* Instance::storage_like(const ir::Buffer& buffer) const {
  const auto id = plan.buffer_ids.find(buffer.name);
  if (id == plan.buffer_ids.end()) return nullptr;
  const ir::Buffer& own = plan.buffers[id->second];
  const bool is_like = own.type == buffer.type && own.is_scratch == buffer.is_scratch &&
                       own.variable == buffer.variable &&
                       same_layout(own.structure.get(), buffer.structure.get());
  return is_like ? &storage[id->second] : nullptr;
}

Storage Instance::provide_buffer(ir::BufferId id, const ExternalMemory* given, const Storage* old,
                                 bool rereads, UpdateReport& report) const {
  const ir::Buffer& buffer = plan.buffers[id];
  const bool is_resized = old != nullptr && old->shape != plan.shape_of(id);
  if (is_resized) report.resized.push_back(buffer.name);
  if (buffer.is_scratch) {
    if (given != nullptr) refuse_scratch_buffer(buffer.name, buffer.position, "bind");
    Storage kept = old == nullptr ? Storage{.type = buffer.type} : *old;
    kept.shape = plan.shape_of(id);
    return kept;
  }
  if (given != nullptr && buffer.module != ir::none) refuse_variable(buffer, "bind");
  if (given != nullptr) return adopt_storage(session_, plan, id, *given);
  if (is_resized) require_resizable(plan, id, *old, rereads);
  if (buffer.module != ir::none) return provide_variable(id, old);
  if (old != nullptr && old->is_bound &&
      reinterpret_cast<std::uintptr_t>(old->memory->address()) % buffer.alignment != 0) {
    fail(buffer.position,
         fmt::format("the memory bound to buffer '{}' is not aligned to {} bytes, as a view of it needs",
                     buffer.name, buffer.alignment));
  }
  if (old != nullptr && !is_resized) {
    if (old->memory->kind() == buffer.memory || (old->is_bound && buffer.memory == MemoryKind::device))
      return *old;
    if (old->is_bound || !old->exported.expired()) {
      fail(buffer.position, fmt::format("buffer '{}' cannot become {} memory while it is bound or exported",
                                        buffer.name, to_string(buffer.memory)));
    }
  }
  if (!is_resized && buffer.memory == MemoryKind::managed &&
      !host_can_reach(session_.device(), buffer.memory)) {
    session_.engine().warn(
        fmt::format("buffer '{}' is managed memory, which the host cannot touch while this device is busy; "
                    "host nodes get a staged copy",
                    buffer.name));
  }
  Storage fresh = allocate_storage(session_, plan, id);
  fresh.was_written = old != nullptr && old->was_written && Filler::carries_over(buffer, *old, fresh);
  return fresh;
}

Storage Instance::provide_variable(ir::BufferId id, const Storage* old) const {
  const ir::Buffer& buffer = plan.buffers[id];
  if (session_.is_dry()) return allocate_storage(session_, plan, id);
  const std::shared_ptr<const ModuleVariables>& variables = modules.variables(buffer.module);
  if (!variables) throw PipelineError({});  // The module's own failure has been reported.
  if (old != nullptr && old->variables == variables) return *old;
  const std::shared_ptr<runtime::Memory> memory = variables->find(plan.symbol_of(id));
  if (!memory) {
    fail(buffer.position, fmt::format("the loaded code has no variable '{}'", buffer.variable),
         "the linker drops a variable that no kernel uses");
  }
  return {.memory = std::make_shared<runtime::HeldMemory>(buffer.name, buffer.memory, memory->address(),
                                                          memory->bytes(), memory),
          .type = buffer.type,
          .shape = plan.shape_of(id),
          .file = old != nullptr ? old->file : FileVersion::of(buffer),
          .variables = variables,
          .was_written = old != nullptr && old->was_written};
}

void Instance::provide_buffers(const Instance* previous, Diagnostics& diagnostics) {
  const GraphSpec& spec = program.spec;
  storage.resize(plan.buffers.size());
  for (ir::BufferId id = 0; id < storage.size(); ++id) {
    const ir::Buffer& buffer = plan.buffers[id];
    const bool is_sound = diagnostics.attempt([&] {
      const auto given = spec.memory.find(buffer.name);
      const Storage* old = previous == nullptr ? nullptr : previous->storage_like(buffer);
      storage[id] = provide_buffer(id, given == spec.memory.end() ? nullptr : &given->second, old,
                                   spec.policy == ModulePolicy::reread, differences);
      if (!storage[id].is_bound && (old == nullptr || old->memory != storage[id].memory))
        check_contents(plan, id);
    });
    // Nothing will run, but the nodes that use it are still checked.
    if (!is_sound) storage[id].memory = session_.allocate(buffer.name, buffer.memory, 0);
  }
  if (previous != nullptr) slots_ = previous->slots_;
  ir::Journal unused;
  provide_scratch_buffers(unused);
  if (diagnostics.empty() && !session_.is_dry()) {
    for (const auto& entry : spec.memory) (void)program.find_buffer(entry.first);
    check_bound_memory(unused);
  }
  if (previous == nullptr) return;
  for (ir::BufferId id = 0; id < previous->storage.size(); ++id) {
    const ir::Buffer& buffer = previous->plan.buffers[id];
    if (!buffer.is_scratch && storage_like(buffer) == nullptr)
      differences.dropped.push_back(fmt::format(
          "{} of buffer '{}'", previous->storage[id].is_bound ? "binding" : "contents", buffer.name));
  }
}

void Instance::check_bound_memory(ir::Journal& journal) {
  const auto is_concerned = [](const Storage& own) { return own.is_bound || !own.why_unwritable.empty(); };
  if (std::ranges::none_of(storage, is_concerned)) return;
  for (Storage& own : storage) {
    journal.on_roll_back(
        [&own, before = own.why_unwritable]() mutable { own.why_unwritable = std::move(before); });
  }
  mark_unwritable(plan, storage);
  if (std::ranges::all_of(storage, &std::string::empty, &Storage::why_unwritable)) return;
  for (const ir::Node& node : plan.nodes) check_writes(plan, storage, node);
}

void Instance::find_edited_contents(const Instance& previous) {
  const bool follows_inputs = program.spec.follow_inputs;
  for (ir::BufferId id = 0; id < storage.size(); ++id) {
    const ir::Buffer& buffer = plan.buffers[id];
    const Storage* old = previous.storage_like(buffer);
    if (old == nullptr || storage[id].is_bound) continue;
    const ir::Buffer& was = previous.plan.buffers[previous.program.find_buffer(buffer.name)];
    FileVersion file = FileVersion::of(buffer);
    if (file.path == old->file.path && file.tensors == old->file.tensors &&
        (!follows_inputs || file.stamps == old->file.stamps) &&
        !is_init_edited(previous.plan, was, plan, buffer, follows_inputs))
      continue;
    storage[id].file = std::move(file);
    storage[id].was_written = false;
    differences.refilled.push_back(buffer.name);
  }
}

void Instance::provide_events(const Instance* previous) {
  std::map<std::string_view, EventSlot> before;
  for (ir::EventId id = 0; previous != nullptr && id < previous->events.size(); ++id)
    before[previous->plan.events[id]] = previous->events[id];
  for (const std::string& name : plan.events) {
    auto kept = before.extract(name);
    events.push_back(kept ? std::move(kept.mapped()) : EventSlot{session_.create_event()});
  }
  for (const auto& [name, slot] : before) {
    if (slot.is_bound) differences.dropped.push_back(fmt::format("binding of event '{}'", name));
  }
  for (const auto& [name, event] : program.spec.events) events[program.find_event(name)] = {event, true};
  require_distinct_events();
}

void Instance::require_distinct_events() const {
  for (ir::EventId id = 0; id < events.size(); ++id) {
    if (!events[id].is_bound) continue;
    for (ir::EventId other = 0; other < events.size(); ++other) {
      if (other == id || events[other].event != events[id].event) continue;
      throw InputError(fmt::format("cannot bind event '{}': event '{}' is the same one", plan.events[id],
                                   plan.events[other]));
    }
  }
}

void Instance::take_over_helpers(const Instance* previous) {
  if (previous != nullptr && previous->plan.scratch == plan.scratch) {
    scratch_ = previous->scratch_;
  } else if (plan.scratch_bytes > 0) {
    scratch_ = session_.allocate("(scratch)", MemoryKind::device, plan.scratch_bytes);
    session_.clear(scratch_);
  }
  if (previous == nullptr) return;
  fault_record_ = previous->fault_record_;
  all_memory_ = previous->all_memory_;
  has_been_recorded = previous->has_been_recorded;
  for (const auto& entry : previous->staging_) {
    if (plan.node_ids.contains(entry.first.first)) staging_.insert(entry);
  }
  for (const auto& entry : previous->descriptors_) {
    if (!entry.second.expired()) descriptors_.insert(entry);
  }
}

void Instance::provide_fused_scratch(ir::OpIndex first, ir::OpIndex end, ir::Journal& journal) {
  std::vector<std::pair<ir::OpIndex, runtime::Span>> areas;
  std::size_t bytes = 0;
  for (auto fusion = plan.fusions.lower_bound(first); fusion != plan.fusions.lower_bound(end); ++fusion) {
    const auto held = fused_scratch_.find(fusion->first);
    if (held != fused_scratch_.end() && held->second.bytes >= fusion->second.call.scratch_bytes) continue;
    areas.emplace_back(fusion->first, runtime::Span{nullptr, bytes, fusion->second.call.scratch_bytes});
    bytes += areas.back().second.bytes;
  }
  if (areas.empty()) return;
  const auto memory = session_.allocate("(scratch of fused kernels)", MemoryKind::device, bytes);
  session_.clear(memory);
  for (const auto& [op, area] : areas)
    journal.put(fused_scratch_, op, runtime::Span{memory, area.offset, area.bytes});
}

void Instance::clear_scratch() const {
  std::set<std::shared_ptr<runtime::Memory>> all;
  if (scratch_) all.insert(scratch_);
  for (const auto& entry : fused_scratch_) all.insert(entry.second.memory);
  for (const std::shared_ptr<runtime::Memory>& memory : all) session_.clear(memory);
}

std::deque<std::function<void()>> Instance::fill_new_memory(const Instance* previous) {
  const auto old_storage = [&](ir::BufferId id) {
    return previous == nullptr ? nullptr : previous->storage_like(plan.buffers[id]);
  };
  const auto starts_afresh = [&](ir::BufferId id) {
    return std::ranges::count(differences.refilled, plan.buffers[id].name) > 0;
  };
  Filler filler{session_, plan};
  std::deque<std::function<void()>> refills;
  std::vector<Filler::Step> fills;
  std::vector<ir::BufferId> variables;
  for (ir::BufferId id = 0; id < storage.size(); ++id) {
    const Storage* old = old_storage(id);
    if (storage[id].is_bound || plan.buffers[id].is_scratch) continue;
    if (old != nullptr && old->memory == storage[id].memory) {
      if (starts_afresh(id)) refills.push_back(filler.refill(id, storage[id]));
    } else if (plan.buffers[id].module == ir::none) {
      fills.push_back(filler.fill(id, storage[id], starts_afresh(id) ? nullptr : old, modules));
    } else {
      variables.push_back(id);
    }
  }
  if (session_.is_lacking()) return {};

  for (const Filler::Step& fill : fills) fill();
  Relocation standing;
  if (previous != nullptr) {
    for (const Storage& own : storage) standing.keep(*own.memory);
    std::ranges::move(modules.carry_variables(previous->modules, standing),
                      std::back_inserter(differences.dropped));
  }
  for (const ir::BufferId id : variables) {
    const ir::Buffer& buffer = plan.buffers[id];
    // A variable has its old contents by now, or else those of its initialiser.
    const bool is_carried = modules.has_carried(id);
    const bool has_init = buffer.file || buffer.init != nullptr;
    if (has_init ? is_carried && old_storage(id) != nullptr && !starts_afresh(id)
                 : !is_carried || !starts_afresh(id))
      continue;
    const std::string& module = plan.modules[buffer.module].name;
    const auto was_the_variable = [&](const ir::Buffer& old) {
      return old.variable == buffer.variable && previous->plan.modules[old.module].name == module;
    };
    if (is_carried && std::ranges::none_of(previous->plan.buffers, was_the_variable))
      differences.dropped.push_back(dropped_variable(buffer.variable, module));
    Filler::Step fill = filler.refill(id, storage[id]);
    // A buffer that has only been renamed is still the live variable.
    if (previous != nullptr &&
        std::ranges::count(previous->storage, storage[id].variables, &Storage::variables) > 0) {
      refills.push_back(std::move(fill));
    } else {
      fill();
    }
  }
  if (previous != nullptr) follow_replaced_data(*previous, std::move(standing), refills);
  return refills;
}

std::shared_ptr<const runtime::MemoryList> Instance::all_memory() {
  std::shared_ptr<const runtime::MemoryList> all = all_memory_.lock();
  if (all && std::ranges::equal(*all, storage, {}, {}, &Storage::memory)) return all;
  runtime::MemoryList present(storage.size());
  std::ranges::transform(storage, present.begin(), &Storage::memory);
  all_memory_ = all = std::make_shared<const runtime::MemoryList>(std::move(present));
  return all;
}

const std::shared_ptr<runtime::Memory>& Instance::fault_record() {
  if (!fault_record_) {
    fault_record_ = session_.allocate("(fault record)", MemoryKind::pinned, sizeof(runtime::FaultRecord));
    fault_record_->is_fault_record = true;
    if (session_.is_dry()) return fault_record_;
    std::memset(fault_record_->address(), 0, sizeof(runtime::FaultRecord));
    static_assert(offsetof(codegen::Fault, code) == 0 && codegen::Fault::none == 0 &&
                  sizeof(codegen::Fault) <= offsetof(runtime::FaultRecord, halted));
    session_.queue().failures().watch(fault_record_);
  }
  return fault_record_;
}

std::shared_ptr<runtime::Memory> Instance::staging(const std::string& node, std::size_t argument,
                                                   std::size_t bytes) {
  std::shared_ptr<runtime::Memory>& held = staging_[{node, argument}];
  // The copies of a loop's body share it, and the first has asked for it.
  if (held && held->bytes() == 0 && session_.is_lacking()) return held;
  if (!held || held->bytes() < bytes || held->bytes() / 4 > std::max<std::size_t>(bytes, 1 << 16)) {
    held = session_.provide_memory(fmt::format("(staging {} for node '{}')", argument + 1, node),
                                   MemoryKind::pinned, bytes);
  }
  return held;
}

std::shared_ptr<const runtime::Descriptor> Instance::descriptor(const std::string& node, std::size_t argument,
                                                                const runtime::DescriptorRequest& request) {
  for (auto [entry, end] = descriptors_.equal_range({node, argument}); entry != end;) {
    std::shared_ptr<const runtime::Descriptor> held = entry->second.lock();
    if (held && held->request == request) return held;
    entry = held ? std::next(entry) : descriptors_.erase(entry);
  }
  std::shared_ptr<const runtime::Descriptor> made =
      session_.create_descriptor(fmt::format("{} {}", node, argument), request);
  descriptors_.emplace(std::pair{node, argument}, made);
  return made;
}

}  // namespace hotgraph::detail
