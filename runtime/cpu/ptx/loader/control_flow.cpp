#include "runtime/cpu/ptx/loader/control_flow.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace hotgraph::ptx {
namespace {

using Edges = std::vector<std::vector<std::size_t>>;

std::vector<std::size_t> targets_of(const Function& function, std::size_t index) {
  const Instruction& instruction = function.code[index];
  std::vector<std::size_t> targets;
  if (instruction.flow == Flow::branch) targets.push_back(instruction.immediate);
  if (instruction.flow == Flow::table) {
    const auto& table = function.jump_tables[instruction.immediate];
    targets.assign(table.begin(), table.end());
  }
  const bool may_go_on = instruction.flow == Flow::next || instruction.guard.constant == 0;
  if (may_go_on && index + 1 < function.code.size()) targets.push_back(index + 1);
  return targets;
}

/// The edges that the entry reaches, apart from those that close a loop.
struct Acyclic {
  Edges successors;
  Edges predecessors;
  Edges latches;  ///< For a loop's head, the blocks that jump back to it.
};

Acyclic split_back_edges(const std::vector<BasicBlock>& blocks) {
  enum class Visit : std::uint8_t { unseen, open, done };
  Acyclic graph{Edges(blocks.size()), Edges(blocks.size()), Edges(blocks.size())};
  std::vector<Visit> visits(blocks.size());
  std::vector<std::pair<std::size_t, std::size_t>> path{{0, 0}};
  visits[0] = Visit::open;
  while (!path.empty()) {
    const std::size_t from = path.back().first;
    if (path.back().second == blocks[from].successors.size()) {
      visits[from] = Visit::done;
      path.pop_back();
      continue;
    }
    const std::size_t to = blocks[from].successors[path.back().second++];
    if (visits[to] == Visit::open) {
      graph.latches[to].push_back(from);
      continue;
    }
    graph.successors[from].push_back(to);
    graph.predecessors[to].push_back(from);
    if (visits[to] == Visit::done) continue;
    visits[to] = Visit::open;
    path.emplace_back(to, 0);
  }
  return graph;
}

std::vector<int> loop_depths(const Acyclic& graph) {
  const std::size_t count = graph.latches.size();
  std::vector<int> depths(count);
  std::vector<std::size_t> counted_for(count, count);
  for (std::size_t head = 0; head < count; ++head) {
    std::vector<std::size_t> pending = graph.latches[head];
    while (!pending.empty()) {
      const std::size_t block = pending.back();
      pending.pop_back();
      if (counted_for[block] == head) continue;
      counted_for[block] = head;
      ++depths[block];
      if (block == head) continue;
      for (const Edges* edges : {&graph.predecessors, &graph.latches}) {
        pending.insert(pending.end(), (*edges)[block].begin(), (*edges)[block].end());
      }
    }
  }
  return depths;
}

struct Lifetime {
  const BasicBlock* block{};  ///< Where it first appears.
  std::size_t last_use{};
  bool temporary{};  ///< Set for all running lanes before it is read, and never seen outside its block.
  std::optional<std::uint32_t> offset{};
};

/// Visits the registers that an instruction reads, then those that it writes.
template <class Visit>
void for_each_register(Instruction& instruction, Visit visit) {
  if (instruction.guard.constant == 0) visit(instruction.guard, false);
  for (std::size_t i = instruction.used; i-- > 0;) {
    if (instruction.slots[i].constant == 0) visit(instruction.slots[i], i < instruction.written);
  }
}

std::vector<Lifetime> find_lifetimes(Function& function, const std::vector<BasicBlock>& blocks,
                                     std::size_t count) {
  std::vector<Lifetime> lifetimes(count);
  for (const BasicBlock& block : blocks) {
    for (std::size_t i = block.begin; i < block.end; ++i) {
      const bool guarded = function.code[i].guard.constant == 0;
      for_each_register(function.code[i], [&](Slot slot, bool written) {
        Lifetime& lifetime = lifetimes[slot.offset];
        if (lifetime.block == nullptr) lifetime = {.block = &block, .temporary = written && !guarded};
        if (lifetime.block != &block) lifetime.temporary = false;
        lifetime.last_use = i;
      });
    }
  }
  return lifetimes;
}

class Rows {
 public:
  std::uint32_t take_spare(Width width) {
    std::vector<std::uint32_t>& spare = spare_[width];
    if (spare.empty()) return take_new(width);
    const std::uint32_t offset = spare.back();
    spare.pop_back();
    return offset;
  }

  std::uint32_t take_new(Width width) {
    const auto bytes = static_cast<std::uint32_t>(width);
    if (width != Width::predicate) return grow(bytes);
    if (next_predicate_ % sizeof(CacheLine) == 0) next_predicate_ = grow(sizeof(CacheLine));
    return (next_predicate_ += bytes) - bytes;
  }

  void give_back(Width width, std::uint32_t offset) { spare_[width].push_back(offset); }
  [[nodiscard]] std::uint32_t bytes() const { return end_; }

 private:
  std::uint32_t grow(std::uint32_t bytes) { return (end_ += bytes) - bytes; }

  std::map<Width, std::vector<std::uint32_t>> spare_;
  std::uint32_t next_predicate_ = 0;
  std::uint32_t end_ = 0;
};

}  // namespace

std::vector<BasicBlock> find_basic_blocks(const Function& function) {
  std::map<std::size_t, std::size_t> block_at{{0, 0}};
  for (std::size_t i = 0; i + 1 < function.code.size(); ++i) {
    if (function.code[i].flow == Flow::next) continue;
    block_at[i + 1];
    for (const std::size_t target : targets_of(function, i)) block_at[target];
  }
  std::vector<BasicBlock> blocks;
  for (auto& [begin, index] : block_at) {
    if (!blocks.empty()) blocks.back().end = begin;
    index = blocks.size();
    blocks.push_back({begin, function.code.size()});
  }
  for (BasicBlock& block : blocks) {
    for (const std::size_t target : targets_of(function, block.end - 1))
      block.successors.push_back(block_at.at(target));
  }
  return blocks;
}

void rank_instructions(Function& function, const std::vector<BasicBlock>& blocks) {
  const Acyclic graph = split_back_edges(blocks);
  const std::vector<int> depths = loop_depths(graph);
  std::vector<std::size_t> unranked_predecessors(blocks.size());
  std::ranges::transform(graph.predecessors, unranked_predecessors.begin(),
                         [](const auto& from) { return from.size(); });

  std::uint32_t rank = 0;
  std::set<std::pair<int, std::size_t>> ready{{0, 0}};
  while (!ready.empty()) {
    const std::size_t block = ready.extract(ready.begin()).value().second;
    for (std::size_t i = blocks[block].begin; i < blocks[block].end; ++i) function.code[i].rank = ++rank;
    for (const std::size_t next : graph.successors[block]) {
      if (--unranked_predecessors[next] == 0) ready.emplace(-depths[next], next);
    }
  }
}

void allocate_registers(Function& function, const std::vector<BasicBlock>& blocks,
                        const std::vector<Width>& widths) {
  std::vector<Lifetime> lifetimes = find_lifetimes(function, blocks, widths.size());
  Rows rows;
  std::vector<std::uint32_t> ended;
  for (std::size_t i = 0; i < function.code.size(); ++i) {
    for_each_register(function.code[i], [&](Slot& slot, bool /*written*/) {
      Lifetime& lifetime = lifetimes[slot.offset];
      const Width width = widths[slot.offset];
      if (!lifetime.offset)
        lifetime.offset = lifetime.temporary ? rows.take_spare(width) : rows.take_new(width);
      if (lifetime.temporary && lifetime.last_use == i) {
        lifetime.temporary = false;
        ended.push_back(slot.offset);
      }
      slot.offset = *lifetime.offset;
    });
    for (const std::uint32_t number : ended) rows.give_back(widths[number], *lifetimes[number].offset);
    ended.clear();
  }
  function.register_bytes = rows.bytes();
}

}  // namespace hotgraph::ptx
