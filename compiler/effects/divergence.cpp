#include "compiler/effects/divergence.hpp"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/dominator_tree.hpp>

#include <algorithm>
#include <set>

namespace hotgraph::effects {
namespace {

/// Among which threads a value is the same.
enum class Spread : std::uint8_t { block, warp, thread };

constexpr std::int64_t warp_threads = 32;

bool is_wide_integer(std::string_view type) {
  return type == "u32" || type == "s32" || type == "u64" || type == "s64";
}

class Divergence {
 public:
  explicit Divergence(const Function& kernel)
      : code_(kernel.instructions),
        spreads_(kernel.storage.size()),
        control_(code_.size()),
        is_thread_x_(kernel.storage.size()) {
    find_successors();
    find_joins();
    find_racing_loads();
    const std::vector<bool> set_once = kernel.set_once();
    for (const Instruction& instruction : code_) {
      const std::span<const Term> results = instruction.results();
      const bool is_copy =
          instruction.opcode == "mov" ||
          (instruction.opcode == "cvt" && std::ranges::all_of(instruction.modifiers, is_wide_integer));
      if (!is_copy || instruction.operands.back().terms.size() != 1 || results.size() != 1 ||
          results[0].kind != Term::Kind::storage)
        continue;
      is_thread_x_[results[0].id] =
          set_once[results[0].id] && is_thread_x(instruction.operands.back().terms.front());
    }
    while (propagate()) {
    }
  }

  [[nodiscard]] Cooperation summarize() const {
    Cooperation found;
    for (std::size_t at = 0; at < code_.size(); ++at) {
      const bool is_barrier = is_block_barrier(code_[at]);
      const bool is_warp_wide = is_warp_operation(code_[at]);
      found.has_barrier |= is_barrier;
      found.has_warp_operation |= is_warp_wide;
      found.has_loop |= std::ranges::min(successors_[at]) <= at && reaches(at, at);
      found.may_skip |=
          (is_barrier && reach(at) > Spread::block) || (is_warp_wide && reach(at) > Spread::warp);
    }
    return found;
  }

 private:
  /// The end of the kernel is the instruction past the last. A `trap` ends the whole launch, so it counts as
  /// going on.
  void find_successors() {
    for (std::size_t at = 0; at < code_.size(); ++at) {
      std::vector<std::size_t>& next = successors_.emplace_back();
      if (code_[at].opcode == "bra") next.push_back(code_[at].results().front().id);
      if (code_[at].is_one_of({"ret", "exit"})) next.push_back(code_.size());
      if (next.empty() || code_[at].guard) next.push_back(at + 1);
    }
  }

  /// The paths from a branch join at its immediate post-dominator.
  void find_joins() {
    boost::adjacency_list<boost::vecS, boost::vecS, boost::bidirectionalS> reversed{code_.size() + 1};
    for (std::size_t at = 0; at < code_.size(); ++at) {
      for (const std::size_t next : successors_[at]) boost::add_edge(next, at, reversed);
    }
    joins_.assign(code_.size() + 1, code_.size());
    boost::lengauer_tarjan_dominator_tree(
        reversed, code_.size(),
        boost::make_iterator_property_map(joins_.begin(), get(boost::vertex_index, reversed)));
  }

  /// Threads may read different values from one address if a store to it comes before or after with no
  /// barrier in between.
  void find_racing_loads() {
    std::set<std::string_view> escaped;
    std::vector<std::optional<MemoryOperand>> accesses;
    for (const Instruction& instruction : code_) {
      for (const Operand& operand : instruction.operands) {
        for (const Term& term : operand.terms) {
          if (operand.kind != Operand::Kind::address) escaped.insert(term.name);
        }
      }
      const std::vector<MemoryOperand> memory = memory_operands(instruction);
      accesses.push_back(memory.empty() || memory[0].space == ptx::Space::param ? std::nullopt
                                                                                : std::optional{memory[0]});
    }
    // A variable whose address is never taken is reached by its name alone.
    const auto name_of = [&](const MemoryOperand& memory) {
      const Term& base = memory.operand->terms.front();
      return base.kind == Term::Kind::variable && !escaped.contains(base.name) ? base.name : "";
    };
    // A function may store wherever a pointer leads.
    const auto may_change = [&](std::size_t store, std::size_t load) {
      if (!accesses[load]) return false;
      if (!accesses[store]) return code_[store].opcode == "call" && name_of(*accesses[load]).empty();
      const MemoryOperand& written = *accesses[store];
      return written.writes && name_of(written) == name_of(*accesses[load]) &&
             (written.space == accesses[load]->space || written.space == ptx::Space::generic);
    };
    may_race_.resize(code_.size());
    const auto is_barrier = [&](std::size_t at) { return is_block_barrier(code_[at]) && !code_[at].guard; };
    for (std::size_t from = 0; from < code_.size(); ++from) {
      if (!accesses[from] && code_[from].opcode != "call") continue;
      walk(from, is_barrier, [&](std::size_t to) {
        if (may_change(from, to)) may_race_[to] = true;
        if (may_change(to, from)) may_race_[from] = true;
      });
    }
  }

  /// Calls `visit` for each instruction that can follow `from` before one that `ends` the walk.
  void walk(std::size_t from, const auto& ends, const auto& visit) const {
    std::vector<bool> seen(code_.size());
    for (std::vector<std::size_t> pending = successors_[from]; !pending.empty();) {
      const std::size_t at = pending.back();
      pending.pop_back();
      if (at == code_.size() || seen[at] || ends(at)) continue;
      seen[at] = true;
      visit(at);
      pending.insert(pending.end(), successors_[at].begin(), successors_[at].end());
    }
  }

  [[nodiscard]] bool reaches(std::size_t from, std::size_t to) const {
    bool is_reached = false;
    walk(
        from, [](std::size_t) { return false; }, [&](std::size_t at) { is_reached |= at == to; });
    return is_reached;
  }

  [[nodiscard]] bool is_thread_x(const Term& term) const {
    return term.kind == Term::Kind::storage ? is_thread_x_[term.id]
                                            : term.name == "%tid" && term.component == "x";
  }

  [[nodiscard]] Spread spread_of(const Term& term) const {
    if (term.kind == Term::Kind::storage) return spreads_[term.id];
    if (term.name == "%tid") return term.component == "x" ? Spread::thread : Spread::warp;
    return term.name.starts_with("%lane") ? Spread::thread : Spread::block;
  }

  /// Whether it computes something like `threadIdx.x / 32` or `threadIdx.x < 64`.
  [[nodiscard]] bool tells_warps_apart(const Instruction& instruction) const {
    if (instruction.operands.size() != 3 || !is_thread_x(instruction.operands[1].terms.front())) return false;
    const Term& other = instruction.operands[2].terms.front();
    if (other.kind != Term::Kind::number) return false;
    if (instruction.opcode == "shr") return other.number >= std::countr_zero(std::uint64_t{warp_threads});
    const auto compares = [&](std::string_view one, std::string_view another) {
      return instruction.opcode == "setp" && (instruction.has(one) || instruction.has(another));
    };
    if (compares("gt", "le")) return (other.number + 1) % warp_threads == 0;
    return (instruction.opcode == "and" || compares("lt", "ge")) && other.number % warp_threads == 0;
  }

  /// Among which threads all run the instruction if one does.
  [[nodiscard]] Spread reach(std::size_t at) const {
    return std::max(control_[at], code_[at].guard ? spread_of(*code_[at].guard) : Spread::block);
  }

  [[nodiscard]] Spread result_spread(std::size_t at) const {
    const Instruction& instruction = code_[at];
    if (is_warp_operation(instruction) || instruction.is_one_of({"atom", "call", "addc", "subc", "madc"}))
      return Spread::thread;
    if (instruction.opcode == "ld" && !instruction.has("param")) {
      const bool is_common =
          instruction.has("global") || instruction.has("shared") || instruction.has("const");
      const bool is_polled =
          instruction.has("volatile") || instruction.has("relaxed") || instruction.has("acquire");
      if (!is_common || is_polled || may_race_[at] || reach(at) > Spread::block) return Spread::thread;
    }
    if (tells_warps_apart(instruction)) return std::max(reach(at), Spread::warp);
    Spread spread = reach(at);
    // A block's reduction gives all its threads one result.
    if (is_block_barrier(instruction)) return spread;
    for (const Operand& operand : std::span{instruction.operands}.subspan(1)) {
      for (const Term& term : operand.terms) spread = std::max(spread, spread_of(term));
    }
    return spread;
  }

  /// Returns whether anything has changed.
  bool propagate() {
    bool has_changed = false;
    const auto raise = [&](Spread& spread, Spread to) {
      has_changed |= std::exchange(spread, std::max(spread, to)) < to;
    };
    for (std::size_t at = 0; at < code_.size(); ++at) {
      for (const Term& result : code_[at].results()) {
        if (result.kind == Term::Kind::storage) raise(spreads_[result.id], result_spread(at));
      }
      const Spread spread = successors_[at].size() > 1 ? spread_of(*code_[at].guard) : Spread::block;
      if (spread > Spread::block)
        walk(
            at, [&](std::size_t inner) { return inner == joins_[at]; },
            [&](std::size_t inner) { raise(control_[inner], spread); });
    }
    return has_changed;
  }

  const std::vector<Instruction>& code_;
  std::vector<std::vector<std::size_t>> successors_;
  std::vector<std::size_t> joins_;
  std::vector<bool> may_race_;
  std::vector<Spread> spreads_;  ///< By register.
  std::vector<Spread> control_;  ///< By instruction: that of the branches that it stands under.
  std::vector<bool> is_thread_x_;
};

}  // namespace

bool is_block_barrier(const Instruction& instruction) {
  return instruction.is_one_of({"bar", "barrier"}) && !instruction.has("warp");
}

bool is_warp_operation(const Instruction& instruction) {
  return instruction.is_one_of(
             {"shfl", "vote", "match", "redux", "mma", "wmma", "ldmatrix", "stmatrix", "movmatrix"}) ||
         (instruction.opcode == "bar" && instruction.has("warp"));
}

Cooperation analyse_cooperation(const Function& kernel) { return Divergence{kernel}.summarize(); }

}  // namespace hotgraph::effects
