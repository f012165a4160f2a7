#include "runtime/api/shadow_executable.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "runtime/api/failures.hpp"
#include "runtime/api/op_checks.hpp"

namespace hotgraph::runtime {
namespace {

/// Whether `to` owns every resource that `from` does.
bool keeps(const KernelOp& from, const KernelOp& to) {
  // Most updates leave each access where it was, so the search starts there.
  for (std::size_t at = 0; at < from.accesses.size(); ++at) {
    const auto same_memory = [&](const KernelAccess& access) {
      return access.span.memory == from.accesses[at].span.memory;
    };
    if (at < to.accesses.size() && same_memory(to.accesses[at])) continue;
    if (std::ranges::none_of(to.accesses, same_memory)) return false;
  }
  return from.kernel == to.kernel && from.buffers == to.buffers && from.descriptors == to.descriptors;
}

bool keeps(const CopyOp& from, const CopyOp& to) {
  return std::minmax(from.from.memory, from.to.memory) == std::minmax(to.from.memory, to.to.memory);
}

bool keeps(const FillOp& from, const FillOp& to) { return from.to.memory == to.to.memory; }

template <class OneResourceAtMost>
bool keeps(const OneResourceAtMost& from, const OneResourceAtMost& to) {
  return from == to;
}

/// Whether a launch of `from` uses something that a launch of `to` does not. They are of one kind.
bool supersedes(const Op& from, const Op& to) {
  const auto kept = [&]<class Work>(const Work& work) { return keeps(work, std::get<Work>(to.work)); };
  // The device's graph points into the call of a library op, enabled or not.
  if (std::holds_alternative<LibraryOp>(from.work)) return from.work != to.work;
  return from.enabled && !(to.enabled && std::visit(kept, from.work));
}

}  // namespace

ShadowExecutable::ShadowExecutable(OpGraph graph) : graph_(std::move(graph)), retired_at_(graph_.size()) {
  check_graph(graph_);
}

std::optional<Reinstantiation> ShadowExecutable::update(std::span<OpChange> changes,
                                                        std::span<ArgumentChange> arguments) {
  refuse_inside_host_function();
  for (const OpChange& change : changes) check(change);
  for (const ArgumentChange& change : arguments) check(change);
  std::size_t swapped = 0;
  std::size_t exchanged = 0;
  try {
    for (OpChange& change : changes) {
      retire_superseded(change);
      std::swap(graph_[change.index].op, change.op);
      ++swapped;
      apply(change.index);
    }
    for (ArgumentChange& change : arguments) {
      change.exchange(graph_);
      ++exchanged;
      if (exchanged == arguments.size() || arguments[exchanged].index != change.index)
        apply_arguments(change.index);
    }
    return commit();
  } catch (Error& error) {
    undo(changes.first(swapped), arguments.first(exchanged), error);
    throw;
  } catch (const std::exception& other) {
    Error error{other.what()};
    undo(changes.first(swapped), arguments.first(exchanged), error);
    throw;
  }
}

void ShadowExecutable::rename(OpIndex index, std::string name) {
  graph_.at(index).name = std::move(name);
  renamed(index);
}

void ShadowExecutable::check(const OpChange& change) const {
  if (change.index >= graph_.size()) {
    throw InputError(fmt::format("there is no op {} in a graph of {}", change.index, graph_.size()));
  }
  const OpNode& node = graph_[change.index];
  if (auto reason = refuse_update(node.op, change.op)) throw UpdateRefused(node.name, std::move(*reason));
  check_op(node.name, change.op, graph_);
}

void ShadowExecutable::check(const ArgumentChange& change) const {
  const bool is_enabled = change.index < graph_.size() && graph_[change.index].op.enabled;
  const auto* kernel = is_enabled ? std::get_if<KernelOp>(&graph_[change.index].op.work) : nullptr;
  if (kernel == nullptr || change.size > change.bytes.size() ||
      std::size_t{change.offset} + change.size > kernel->arguments.size()) {
    throw InputError(fmt::format("op {} is not an enabled kernel with an argument of {} bytes at offset {}",
                                 change.index, change.size, change.offset));
  }
}

void ArgumentChange::exchange(OpGraph& graph) noexcept {
  std::byte* const held = std::get_if<KernelOp>(&graph[index].op.work)->arguments.data();
  std::swap_ranges(bytes.begin(), bytes.begin() + size, held + offset);
}

// Until the first change that supersedes something, an op owns all that its last launch uses. What
// later changes supersede was either retired with it or never launched.
void ShadowExecutable::retire_superseded(const OpChange& change) {
  if (retired_at_[change.index] == launches_ || !supersedes(graph_[change.index].op, change.op)) return;
  retire(change.index);
  retired_at_[change.index] = launches_;
}

void ShadowExecutable::undo(std::span<OpChange> changes, std::span<ArgumentChange> arguments, Error& cause) {
  for (auto change = arguments.rbegin(); change != arguments.rend(); ++change) change->exchange(graph_);
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
    std::swap(graph_[change->index].op, change->op);
  }
  if (cause.fatal()) return;
  try {
    for (const OpChange& change : changes) apply(change.index);
    for (const ArgumentChange& change : arguments) apply(change.index);
    commit();
  } catch (const std::exception& error) {
    cause.add_note(fmt::format("the update could not be undone: {}", error.what()));
    cause.mark_fatal();
    undo_failed(cause);
  }
}

}  // namespace hotgraph::runtime
