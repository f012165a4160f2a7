#include <fmt/core.h>

#include <numeric>

#include "engine/data/checks.hpp"
#include "engine/instance/describe.hpp"
#include "engine/instance/file_loader.hpp"
#include "engine/update/live_graph.hpp"

namespace hotgraph::detail {

void LiveGraph::read(std::string_view buffer, const Destination& destination) {
  (void)describe(buffer);
  const Lock held = lock_when_idle();
  const ir::BufferId id = state_.program->find_lasting_buffer(buffer, "read");
  const std::span<std::byte> bytes = destination(detail::describe(plan(), id));
  if (!bytes.empty()) queue().read(instance().storage[id].span(), bytes);
}

void LiveGraph::write(std::string_view buffer, ElementType type, std::span<const std::byte> bytes) {
  const Lock held = lock();
  const Storage& storage = storage_of(buffer, "write to");
  if (storage.read_only)
    throw InputError(fmt::format("cannot write to buffer '{}': the memory bound to it is read-only", buffer));
  if (type != storage.type) {
    throw InputError(fmt::format("cannot write {} to buffer '{}', which holds {}", to_string(type), buffer,
                                 to_string(storage.type)));
  }
  if (bytes.size() != storage.memory->bytes()) {
    throw InputError(fmt::format("cannot write {} elements to buffer '{}', which has {}",
                                 bytes.size() / size_of(type), buffer, element_count(storage.shape)));
  }
  state_.send_resets();
  if (!bytes.empty()) queue().write(storage.span(), bytes);
}

void LiveGraph::load(std::string_view buffer, const std::filesystem::path& file) {
  const auto [planned, shape] = [&] {
    const Lock held = lock();
    const ir::BufferId id = state_.program->find_buffer(buffer);
    return std::pair{plan().buffers[id], plan().shape_of(id)};
  }();
  const Array array = io::DataFiles{}.open(file, {planned.type, shape}, tensors_of(planned)).read();
  write(buffer, array.type, array.bytes);
}

void LiveGraph::reset(const std::vector<std::string>* buffers) {
  const Lock held = lock();
  reset_held(buffers);
}

void LiveGraph::reset_held(const std::vector<std::string>* buffers) {
  state_.send_resets();
  std::vector<ir::BufferId> ids(buffers == nullptr ? instance().storage.size() : 0);
  std::iota(ids.begin(), ids.end(), 0);
  for (const std::string& name : buffers == nullptr ? std::vector<std::string>{} : *buffers) {
    if (instance().storage[ids.emplace_back(state_.program->find_buffer(name))].is_bound) {
      throw InputError(
          fmt::format("buffer '{}' is bound to the caller's memory, which is never reset", name));
    }
  }
  FileLoader files{state_.session};
  std::deque<std::function<void()>> steps;
  for (const ir::BufferId id : ids) {
    if (!instance().storage[id].is_bound && !plan().buffers[id].is_scratch)
      steps.push_back(prepare_contents(state_.session, files, plan(), id, instance().storage[id]));
  }
  if (buffers == nullptr) {
    // The caller could not act on a refusal.
    updater_.run({.options = {.allow_rebuild = true}}, [&] {
      updater_.set(ir::ValueGraph::launch, 0);
      if (std::ranges::none_of(plan().modules,
                               [](const ir::Module& module) { return module.compiled->has_state; }))
        return;
      GraphSpec spec = state_.program->current_spec();
      spec.policy = ModulePolicy::restore;
      updater_.replace(std::move(spec));
    });
    state_.launch_number = 0;
  }
  state_.commit_resets(std::move(steps));
}

BufferInfo LiveGraph::describe(std::string_view buffer) {
  const Lock held = lock();
  return detail::describe(plan(), state_.program->find_buffer(buffer));
}

ExportedBuffer LiveGraph::export_buffer(std::string_view name) {
  const Lock held = lock();
  state_.send_resets();
  Storage& storage = storage_of(name, "export");
  std::shared_ptr<const void> owner = storage.exported.lock();
  if (!owner)
    storage.exported = owner = std::make_shared<const std::shared_ptr<runtime::Memory>>(storage.memory);
  return {storage.memory->address(), storage.type,     storage.shape,
          storage.memory->kind(),    std::move(owner), storage.read_only};
}

std::vector<CheckResult> LiveGraph::check() {
  const Lock held = lock_when_idle();
  const auto fetch = [&](ir::BufferId id, const ir::Selection& part) {
    const Storage& storage = instance().storage[id];
    const std::size_t each = size_of(storage.type);
    Array array{storage.type, part.shape(),
                std::vector<std::byte>(static_cast<std::size_t>(part.count) * each)};
    if (part.count > 0)
      queue().read({storage.memory, static_cast<std::size_t>(part.offset) * each, array.bytes.size()},
                   array.bytes);
    return array;
  };
  io::DataFiles files;
  std::vector<CheckResult> results;
  for (const dsl::Check& source : plan().document->checks)
    results.push_back(data::BufferCheck{plan(), source, files}.test(fetch));
  return results;
}

}  // namespace hotgraph::detail
