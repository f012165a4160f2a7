#include "engine/instance/storage.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "compiler/nodes/support/builtin_kernels.hpp"
#include "engine/data/contents.hpp"
#include "engine/instance/file_loader.hpp"

namespace hotgraph::detail {
namespace {

data::Contents contents_of(const ir::Plan& plan, ir::BufferId id) {
  const ir::Buffer& buffer = plan.buffers[id];
  return {
      plan,        buffer.scope,     *buffer.init, fmt::format("buffer '{}'", buffer.name), buffer.position,
      buffer.type, plan.shape_of(id)};
}

/// The part of an array of shape `outer` whose coordinates also exist in `other`.
ir::Selection common_part(const Shape& outer, const Shape& other) {
  ir::Selection part = ir::select_all(outer);
  part.count = 1;
  for (std::size_t axis = 0; axis < outer.size(); ++axis)
    part.count *= part.extents[axis] = std::min(outer[axis], other[axis]);
  return part;
}

/// Elements keep their coordinates; where the number of axes changed, their flat index.
void carry_over(const Session& session, ModuleSet& modules, const Storage& from, const Storage& to) {
  if (from.shape != to.shape) session.clear(to.memory);
  const std::size_t bytes = std::min(from.memory->bytes(), to.memory->bytes());
  if (bytes == 0) return;
  runtime::Op op{
      runtime::CopyOp{from.memory->kind(), to.memory->kind(), {from.memory, 0, bytes}, {to.memory, 0, bytes}},
      true};
  if (from.shape.size() == to.shape.size() && from.shape.size() > 1 &&
      !std::equal(from.shape.begin() + 1, from.shape.end(), to.shape.begin() + 1)) {
    nodes::launch_region_copy(modules.utility(nodes::builtin_kernel(nodes::Builtin::copy_region)),
                              {from.memory, from.type, common_part(from.shape, to.shape)},
                              {to.memory, to.type, common_part(to.shape, from.shape)}, op);
  }
  session.queue().run(to.memory->name(), op);
}

/// How many elements each axis steps over.
std::set<std::int64_t> strides_of(const Shape& shape) {
  std::set<std::int64_t> strides{1};
  std::int64_t stride = 1;
  for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) strides.insert(stride *= *extent);
  return strides;
}

/// For shapes of one size: whether one is the other with axes merged, so that both mean the same elements.
bool agree(const Shape& a, const Shape& b) {
  const std::set<std::int64_t> of_a = strides_of(a);
  const std::set<std::int64_t> of_b = strides_of(b);
  return std::ranges::includes(of_a, of_b) || std::ranges::includes(of_b, of_a);
}

bool share_bytes(const runtime::Memory& a, const runtime::Memory& b) {
  return a.bytes() > 0 && b.bytes() > 0 && std::less{}(a.address(), b.address() + b.bytes()) &&
         std::less{}(b.address(), a.address() + a.bytes());
}

}  // namespace

FileVersion FileVersion::of(const ir::Buffer& buffer) {
  if (!buffer.file) return {};
  FileVersion version{std::filesystem::absolute(buffer.file->path).lexically_normal(),
                      buffer.tensors,
                      {file_stamp(buffer.file->path)}};
  for (const std::filesystem::path& shard : buffer.shards) version.stamps.push_back(file_stamp(shard));
  return version;
}

Storage allocate_storage(const Session& session, const ir::Plan& plan, ir::BufferId id) {
  const ir::Buffer& buffer = plan.buffers[id];
  const Shape& shape = plan.shape_of(id);
  return {.memory = session.allocate(buffer.name, buffer.memory,
                                     static_cast<std::size_t>(element_count(shape)) * size_of(buffer.type)),
          .type = buffer.type,
          .shape = shape,
          .file = FileVersion::of(buffer)};
}

Storage adopt_storage(const Session& session, const ir::Plan& plan, ir::BufferId id,
                      const ExternalMemory& memory) {
  const ir::Buffer& buffer = plan.buffers[id];
  const Shape& shape = plan.shape_of(id);
  const auto refuse = [&](const std::string& why) {
    return InputError(fmt::format("cannot bind buffer '{}': {}", buffer.name, why));
  };
  if (memory.type != buffer.type)
    throw refuse(
        fmt::format("it holds {}, but the memory holds {}", to_string(buffer.type), to_string(memory.type)));
  if (memory.count != static_cast<std::size_t>(element_count(shape))) {
    throw refuse(
        fmt::format("it has {} elements, but the memory has {}", element_count(shape), memory.count));
  }
  if (memory.count > 0 && !agree(shape, memory.shape)) {
    throw refuse(fmt::format("its shape is {}, but that of the memory is {}", to_string(shape),
                             to_string(memory.shape)));
  }
  if (memory.count > 0 && memory.address == nullptr) throw refuse("the address is null");
  if (reinterpret_cast<std::uintptr_t>(memory.address) % size_of(part_type(buffer.type)) != 0) {
    throw refuse(fmt::format("the address is not aligned for {}", to_string(buffer.type)));
  }
  if (reinterpret_cast<std::uintptr_t>(memory.address) % buffer.alignment != 0)
    throw refuse(fmt::format("the address is not aligned to {} bytes, as its struct or a view of it needs",
                             buffer.alignment));
  Storage storage{
      session.adopt(buffer.name, memory, buffer.memory), buffer.type, shape, true, {}, memory.read_only};
  // Host nodes reach a pinned or managed buffer directly.
  if (buffer.memory != MemoryKind::device && storage.memory->kind() != buffer.memory) {
    throw refuse(fmt::format("it is {} memory, but what is given is {} memory", to_string(buffer.memory),
                             to_string(storage.memory->kind())));
  }
  return storage;
}

void mark_unwritable(const ir::Plan& plan, std::vector<Storage>& storage) {
  for (Storage& own : storage)
    own.why_unwritable = own.read_only ? "the memory bound to it is read-only" : "";
  const auto mark = [&](ir::BufferId id, ir::BufferId other) {
    if (storage[id].why_unwritable.empty())
      storage[id].why_unwritable =
          fmt::format("its memory overlaps that of buffer '{}'", plan.buffers[other].name);
  };
  for (ir::BufferId id = 0; id < storage.size(); ++id) {
    for (ir::BufferId other = 0; storage[id].is_bound && other < storage.size(); ++other) {
      if (other == id || plan.buffers[other].is_scratch ||
          !share_bytes(*storage[id].memory, *storage[other].memory))
        continue;
      mark(id, other);
      mark(other, id);
    }
  }
}

void check_writes(const ir::Plan& plan, const std::vector<Storage>& storage, const ir::Node& node) {
  const auto check = [&](ir::BufferId id) {
    if (storage[id].why_unwritable.empty()) return;
    throw InputError(fmt::format("node '{}' writes buffer '{}', but {}", node.path, plan.buffers[id].name,
                                 storage[id].why_unwritable));
  };
  for (ir::BufferId id = 0; node.indirect == runtime::IndirectAccess::writes && id < storage.size(); ++id)
    check(id);
  for (const ir::Operand& operand : node.operands) {
    if (operand.writes) check(operand.reference.buffer);
  }
  for (const auto& [first, second] : node.content_swaps)
    std::ranges::for_each(std::array{first, second}, check);
}

void require_resizable(const ir::Plan& plan, ir::BufferId id, const Storage& old, bool may_reread_file) {
  const ir::Buffer& buffer = plan.buffers[id];
  const auto refuse = [&](std::string_view why, std::string hint) {
    fail(buffer.position,
         fmt::format("buffer '{}' cannot be resized from {} to {}: {}", buffer.name, to_string(old.shape),
                     to_string(plan.shape_of(id)), why),
         std::move(hint));
  };
  if (old.is_bound)
    refuse("it is bound to the caller's memory",
           "set the params and bind memory of the new size in one transaction");
  if (!old.exported.expired()) refuse("it is exported", "first drop what the graph's buffer() returned");
  if (buffer.file && !may_reread_file)
    refuse(fmt::format("it is backed by the file '{}'", buffer.file->path.string()), "");
}

std::function<void()> prepare_contents(const Session& session, FileLoader& files, const ir::Plan& plan,
                                       ir::BufferId id, const Storage& storage) {
  const ir::Buffer& buffer = plan.buffers[id];
  const runtime::Span all = storage.span();
  if (buffer.file) return files.prepare(buffer, storage.shape, all);
  if (storage.variables && buffer.init == nullptr)
    return storage.variables->prepare_reset(plan.symbol_of(id));
  std::vector<std::byte> bytes;
  if (buffer.init != nullptr) {
    const data::Contents contents = contents_of(plan, id);
    if (contents.is_uniform() && all.bytes > 0) {
      std::array<std::uint32_t, 4> words{};
      contents.store(0, reinterpret_cast<std::byte*>(words.data()));
      const auto pattern_bytes = static_cast<std::uint32_t>(std::min<std::size_t>(size_of(buffer.type), 4));
      if (std::all_of(words.begin(), words.begin() + size_of(buffer.type) / 4,
                      [&](std::uint32_t word) { return word == words[0]; })) {
        return [&session,
                op = runtime::Op{runtime::FillOp{all.memory->kind(), all, words[0], pattern_bytes}, true},
                name = buffer.name] { session.queue().run(name, op); };
      }
    }
    bytes = contents.store_all();
  }
  if (bytes.empty()) return [&session, all] { session.clear(all.memory); };
  return [&session, all, bytes = std::move(bytes)] { session.queue().write(all, bytes); };
}

void check_contents(const ir::Plan& plan, ir::BufferId id) {
  constexpr std::int64_t most_tried = 4096;
  if (plan.buffers[id].init == nullptr) return;
  const data::Contents contents = contents_of(plan, id);
  std::array<std::byte, 16> element{};
  for (std::int64_t index = 0; index < std::min(contents.count(), contents.is_uniform() ? 1 : most_tried);
       ++index)
    contents.store(index, element.data());
  if (contents.count() > 0) contents.store(contents.count() - 1, element.data());
}

void fill_storage(const Session& session, FileLoader& files, const ir::Plan& plan, ModuleSet& modules,
                  ir::BufferId id, const Storage& storage, const Storage* old) {
  const ir::Buffer& buffer = plan.buffers[id];
  if (old != nullptr && (old->shape == storage.shape || (buffer.init == nullptr && !buffer.file)))
    return carry_over(session, modules, *old, storage);
  if (buffer.file) return files.fill(buffer, storage.shape, storage.span());
  prepare_contents(session, files, plan, id, storage)();
}

}  // namespace hotgraph::detail
