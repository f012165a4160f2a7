#include "engine/profile/traffic.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>

#include "compiler/effects/effects.hpp"

namespace hotgraph::detail {
namespace {

/// What a node does with one operand.
struct Touch {
  std::uintptr_t begin{};
  std::uintptr_t end{};
  // How many of the bytes in between.
  std::size_t read{};
  std::size_t written{};
};

/// Counts bytes that several operands share once.
class ByteSet {
 public:
  /// Adds `bytes` of the touch's range.
  void add(const Touch& touch, std::size_t bytes) {
    if (bytes == touch.end - touch.begin) {
      ranges_.emplace(touch.begin, touch.end);
    } else {
      scattered_ += bytes;
    }
  }

  [[nodiscard]] bool covers(const Touch& touch) const {
    return std::ranges::any_of(
        ranges_, [&](const auto& range) { return range.first <= touch.begin && touch.end <= range.second; });
  }

  [[nodiscard]] std::size_t size() const {
    std::size_t bytes = scattered_;
    std::uintptr_t reached = 0;
    for (const auto& [begin, end] : ranges_) {
      bytes += std::max(end, reached) - std::max(begin, reached);
      reached = std::max(end, reached);
    }
    return bytes;
  }

 private:
  std::set<std::pair<std::uintptr_t, std::uintptr_t>> ranges_;
  std::size_t scattered_ = 0;
};

bool is_of_kind(const ir::Node& node, std::initializer_list<std::string_view> kinds) {
  return std::ranges::count(kinds, node.source->kind->key()) > 0;
}

class TrafficCounter {
 public:
  explicit TrafficCounter(const Instance& instance) : instance_(instance), plan_(instance.plan) {
    const auto& loaded = instance.modules.loaded_kernels();
    for (ir::KernelId id = 0; id < loaded.size(); ++id) {
      const ir::Kernel& kernel = plan_.kernels[id];
      if (!loaded[id] || kernel.module == ir::none) continue;
      for (const auto& [name, signature] : plan_.modules[kernel.module].compiled->kernels) {
        if (signature.symbol == kernel.symbol && signature.effects)
          effects_[loaded[id].get()] = signature.effects.get();
      }
    }
  }

  /// `nodes` share one launch.
  [[nodiscard]] Traffic count(const std::vector<const ir::Node*>& nodes) const {
    Traffic traffic;
    ByteSet read;
    ByteSet written;
    for (const ir::Node* node : nodes) {
      if (node->indirect >= runtime::IndirectAccess::reads) return {std::nullopt};
      std::vector<Touch> touches;
      for (std::uint32_t k = 0; k < node->operands.size(); ++k) {
        // A scratch buffer that is never stored has no bytes.
        if (instance_.memory(node->operands[k].reference.buffer)->bytes() == 0) continue;
        const Touch& touch = touches.emplace_back(find_touch(*node, k, traffic.at_most));
        if (!written.covers(touch)) read.add(touch, touch.read);
      }
      for (const Touch& touch : touches) written.add(touch, touch.written);
    }
    traffic.bytes = static_cast<double>(read.size() + written.size());
    return traffic;
  }

 private:
  Touch find_touch(const ir::Node& node, std::uint32_t k, bool& at_most) const {
    const ir::Operand& operand = node.operands[k];
    const runtime::Memory& memory = *instance_.memory(operand.reference.buffer);
    const ir::Selection part = ir::select(plan_.values, operand.reference);
    const std::size_t each = size_of(plan_.type_of(operand));
    const auto base = reinterpret_cast<std::uintptr_t>(memory.address());
    const std::uintptr_t start = base + static_cast<std::size_t>(part.offset) * each;
    Touch touch{start, start + static_cast<std::size_t>(part.reach()) * each};
    std::size_t bytes = static_cast<std::size_t>(part.count) * each;
    if (operand.leaves_slice) {
      bytes = memory.bytes();
      touch = {base, base + bytes};
    } else if (operand.reference.takes_all && part.count > 1) {
      // An index picks one element for each of the target's.
      if (is_of_kind(node, {"map"}))
        bytes = each * static_cast<std::size_t>(std::min(
                           part.count, ir::select(plan_.values, node.operands.front().reference).count));
      at_most = true;
    }

    std::vector<ir::CellId> unused;
    const bool also_reads = is_of_kind(node, {"kernel", "capture", "gemm"}) && operand.writes &&
                            !node.work->overwrites(plan_, node, k, unused);
    touch.read = !operand.writes || also_reads ? bytes : 0;
    touch.written = operand.writes ? bytes : 0;
    at_most |= is_of_kind(node, {"kernel", "capture"});
    if (!operand.escapes && node.indirect == runtime::IndirectAccess::none) limit_to_code(node, start, touch);
    return touch;
  }

  /// A kernel with no loop over a pointer touches no more than its threads times its loads and stores.
  void limit_to_code(const ir::Node& node, std::uintptr_t pointer, Touch& touch) const {
    const auto* launch = std::get_if<runtime::KernelOp>(&instance_.plain_op(node.first_op).work);
    const auto known = launch == nullptr ? effects_.end() : effects_.find(launch->kernel.get());
    if (known == effects_.end() || node.op_count > 1 || launch->cluster != Dim3{}) return;
    const std::size_t threads = launch->grid.volume() * launch->block.volume();
    std::array<std::size_t, 2> most{};
    bool is_used = false;
    for (const effects::PointerUse& use : known->second->pointers) {
      if (use.where.bytes != sizeof pointer || use.where.offset + sizeof pointer > launch->arguments.size())
        return;
      if (std::memcmp(&launch->arguments[use.where.offset], &pointer, sizeof pointer) != 0) continue;
      if (!use.is_indexed) return;
      is_used = true;
      for (const effects::IndexedAccess& access : use.accesses)
        most[access.writes ? 1 : 0] += threads * access.bytes;
    }
    if (!is_used) return;
    // An atomic is listed as a store, and reads too.
    touch.read = std::min(touch.read, most[0] + (touch.written > 0 ? most[1] : 0));
    touch.written = std::min(touch.written, most[1]);
  }

  const Instance& instance_;
  const ir::Plan& plan_;
  std::map<const runtime::Kernel*, const effects::Effects*> effects_;
};

}  // namespace

std::map<runtime::OpIndex, Traffic> count_traffic(const Instance& instance) {
  std::map<runtime::OpIndex, std::vector<const ir::Node*>> by_runner;
  for (const ir::Node& node : instance.plan.nodes) {
    if (node.op_count == 0 ||
        !is_of_kind(node, {"kernel", "memcpy", "memset", "map", "reduce", "gemm", "fft", "capture"}))
      continue;
    // All ops of a node run equally often, so any that is enabled can stand for it.
    ir::OpIndex op = node.first_op;
    while (op < node.first_op + node.op_count && !instance.plain_op(op).enabled) ++op;
    if (op < node.first_op + node.op_count) by_runner[instance.runner_of(op)].push_back(&node);
  }
  const TrafficCounter counter{instance};
  std::map<runtime::OpIndex, Traffic> traffic;
  for (const auto& [op, nodes] : by_runner) traffic[op] = counter.count(nodes);
  return traffic;
}

void add_traffic(NodeProfile& sum, const Traffic& part, double runs) {
  if (runs == 0) return;
  sum.bytes = sum.bytes && part.bytes ? std::optional{*sum.bytes + runs * *part.bytes} : std::nullopt;
  sum.bytes_at_most |= part.at_most;
}

MemoryUse count_memory(const Instance& instance) {
  MemoryUse use{.scratch = instance.plan.scratch_layout.bytes()};
  const auto of_kind = [&](MemoryKind kind) -> std::size_t& {
    return kind == MemoryKind::device ? use.device : (kind == MemoryKind::pinned ? use.pinned : use.managed);
  };
  for (ir::BufferId id = 0; id < instance.storage.size(); ++id) {
    const Storage& storage = instance.storage[id];
    if (!instance.plan.buffers[id].is_scratch)
      (storage.is_bound ? use.bound : of_kind(storage.memory->kind())) += storage.memory->bytes();
  }
  for (const ir::ScratchLayout::Slot& slot : instance.plan.scratch_layout.slots)
    of_kind(slot.kind) += slot.bytes;
  return use;
}

}  // namespace hotgraph::detail
