#include "runtime/api/ops.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <string_view>

#include "runtime/api/library.hpp"

namespace hotgraph::runtime {
namespace {

using Refusal = std::optional<std::string>;

Refusal refuse(const KernelOp& from, const KernelOp& to) {
  if (from.cluster != to.cluster) return "CUDA cannot change a kernel's cluster size";
  if (from.cooperative != to.cooperative) return "CUDA cannot change whether a kernel is cooperative";
  if (from.priority != to.priority) return "CUDA cannot change a kernel's priority";
  if (from.is_deferred != to.is_deferred)
    return "CUDA cannot change whether a kernel's launch is set from the device";
  return std::nullopt;
}

Refusal refuse_memory_kind(std::string_view operand, MemoryKind from, MemoryKind to) {
  if (from == to) return std::nullopt;
  return fmt::format("CUDA cannot change the memory kind of {} from {} to {}", operand, to_string(from),
                     to_string(to));
}

Refusal refuse(const CopyOp& from, const CopyOp& to) {
  if (auto refusal = refuse_memory_kind("a copy's source", from.from_kind, to.from_kind)) return refusal;
  return refuse_memory_kind("a copy's destination", from.to_kind, to.to_kind);
}

Refusal refuse(const FillOp& from, const FillOp& to) {
  return refuse_memory_kind("a fill's destination", from.kind, to.kind);
}

Refusal refuse(const LibraryOp& from, const LibraryOp& to) {
  if (from.is_inlined != to.is_inlined)
    return "CUDA cannot move a library's kernels into or out of a child graph";
  if (!from.call || !to.call || from.call->form() == to.call->form()) return std::nullopt;
  return fmt::format("the library picks other kernels ({} instead of {}), which CUDA cannot change in place",
                     to.call->form(), from.call->form());
}

Refusal refuse(const ConditionalOp& from, const ConditionalOp& to) {
  if (from.kind != to.kind) return "CUDA cannot change the kind of a conditional node";
  return std::nullopt;
}

template <class WithoutFixedFields>
Refusal refuse(const WithoutFixedFields&, const WithoutFixedFields&) {
  return std::nullopt;
}

}  // namespace

std::string_view kind_name(const Op& op) {
  static constexpr auto names =
      std::to_array<std::string_view>({"kernel", "memcpy", "memset", "host", "event record", "event wait",
                                       "prefetch", "library call", "child graph", "conditional"});
  static_assert(names.size() == std::variant_size_v<decltype(Op::work)>);
  return names[op.work.index()];
}

std::optional<KernelOp> resolve_launch(KernelOp op, std::span<const std::byte> record) {
  LaunchRecord head;
  std::memcpy(&head, record.data(), sizeof head);
  if (head.grid.volume() == 0) return std::nullopt;
  op.grid = head.grid;
  op.arguments.assign(record.begin() + sizeof head, record.end());
  op.is_deferred = false;
  op.record = {};
  return op;
}

std::optional<std::string> refuse_update(const Op& from, const Op& to) {
  if (from.work.index() != to.work.index()) {
    return fmt::format("CUDA cannot change the kind of a node from {} to {}", kind_name(from), kind_name(to));
  }
  return std::visit([&]<class Work>(const Work& work) { return refuse(work, std::get<Work>(to.work)); },
                    from.work);
}

}  // namespace hotgraph::runtime
