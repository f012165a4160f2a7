#include "engine/instance/module_variables.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "runtime/support/sort_unique.hpp"

namespace hotgraph::detail {
namespace {

runtime::Span whole(const std::shared_ptr<runtime::Memory>& memory) { return {memory, 0, memory->bytes()}; }

void queue_copy(runtime::Queue& queue, const std::shared_ptr<runtime::Memory>& from,
                const std::shared_ptr<runtime::Memory>& to) {
  queue.copy(whole(from), whole(to));
}

}  // namespace

class ModuleVariables::Carry {
 public:
  Carry(const ModuleVariables& from, const ModuleVariables* to, Relocation standing)
      : from_(from), to_(to), relocation_(std::move(standing)) {}

  std::set<std::string> run(const std::set<std::string>& forgone) && {
    may_miss_pointers_ = from_.code_->globals.may_point_to_code;
    for (const Placed& old : from_.globals_) {
      const Placed* next = counterpart(old);
      may_miss_pointers_ = may_miss_pointers_ || !old.memory;
      if (old.memory) relocation_.move(*old.memory, next == nullptr ? nullptr : next->memory.get());
      if (!old.can_change) continue;
      if (next == nullptr || !(next->can_change || old.global->is_state) ||
          forgone.contains(old.global->symbol)) {
        lost_.insert(old.global->name);
      } else {
        begin(old, *next);
      }
    }
    if (!downloads_.empty()) finish_downloads();
    return std::move(lost_);
  }

 private:
  struct Pair {
    const Placed* old;
    const Placed* next;
  };
  struct Download {
    Pair pair;
    std::shared_ptr<runtime::Memory> contents;
  };

  [[nodiscard]] const Placed* counterpart(const Placed& old) const {
    if (to_ == nullptr || !old.memory) return nullptr;
    const jit::Global* now = from_.code_->globals.counterpart(*old.global, to_->code_->globals);
    if (now == nullptr || (old.can_change && now->declaration != old.global->declaration)) return nullptr;
    const Placed* next = to_->find_placed(now->symbol);
    return next->memory ? next : nullptr;
  }

  void begin(const Placed& old, const Placed& next) {
    const jit::Global& global = *old.global;
    if (old.memory->bytes() == 0) return;
    if (global.is_untyped || !global.pointers.empty() || !global.addresses.empty()) {
      downloads_.push_back({{&old, &next}, queue_download(from_.session_, whole(old.memory))});
    } else {
      queue_copy(from_.session_.queue(), old.memory, next.memory);
    }
  }

  void finish_downloads() {
    wait_for_downloads(from_.session_);
    for (const Download& download : downloads_) {
      const auto [old, next] = download.pair;
      for (const std::uint32_t offset : old->global->addresses)
        initial_addresses_[word_at(*old->initial, offset)] = word_at(*next->initial, offset);
    }
    for (const Download& download : downloads_) {
      const auto [old, next] = download.pair;
      if (move_pointers(*old, *download.contents)) {
        queue_copy(from_.session_.queue(), download.contents, next->memory);
      } else {
        lost_.insert(old->global->name);
      }
    }
  }

  /// Returns false when one has nowhere to go.
  [[nodiscard]] bool move_pointers(const Placed& old, const runtime::Memory& contents) const {
    const jit::Global& global = *old.global;
    std::vector<std::uint32_t> offsets = global.pointers;
    for (std::uint32_t offset = 0; global.is_untyped && offset + sizeof(Address) <= contents.bytes();
         offset += sizeof(Address))
      offsets.push_back(offset);
    offsets.insert(offsets.end(), global.addresses.begin(), global.addresses.end());
    sort_unique(offsets);

    for (const std::uint32_t offset : offsets) {
      const Address word = word_at(contents, offset);
      // A function's address may be a small number, which an integer could equal.
      const bool is_pointer = !global.is_untyped || (old.initial && word == word_at(*old.initial, offset) &&
                                                     std::ranges::count(global.addresses, offset) > 0);
      const std::optional<Address> moved = moved_address(word, is_pointer);
      if (!moved) return false;
      set_word(contents, offset, *moved);
    }
    return true;
  }

  [[nodiscard]] std::optional<Address> moved_address(Address word, bool is_pointer) const {
    if (const auto known = initial_addresses_.find(word); is_pointer && known != initial_addresses_.end())
      return known->second;
    if (word == 0) return word;
    if (const Address moved = relocation_.translate(word); moved != word)
      return moved == 0 ? std::nullopt : std::optional{moved};
    return may_miss_pointers_ ? std::nullopt : std::optional{word};
  }

  const ModuleVariables& from_;
  const ModuleVariables* to_;
  Relocation relocation_;
  std::map<Address, Address> initial_addresses_;  ///< The only way to learn where a function went.
  bool may_miss_pointers_ = false;  ///< Whether the old module has more than its globals to point to.
  std::vector<Download> downloads_;
  std::set<std::string> lost_;
};

ModuleVariables::ModuleVariables(const Session& session, std::shared_ptr<const jit::CompiledModule> code,
                                 runtime::Module& loaded, const std::set<std::string>& buffers)
    : session_(session), code_(std::move(code)) {
  for (const jit::Global& global : code_->globals.all) {
    Placed placed{.global = &global, .can_change = global.is_state || buffers.contains(global.symbol)};
    if (code_->globals.has_own_symbol(global)) placed.memory = loaded.find_variable(global.symbol);
    if (placed.memory && !global.addresses.empty())
      placed.initial = queue_download(session_, whole(placed.memory));
    globals_.push_back(std::move(placed));
  }
}

const ModuleVariables::Placed* ModuleVariables::find_placed(const std::string& symbol) const {
  const auto found = std::ranges::find(
      globals_, symbol, [](const Placed& placed) -> const std::string& { return placed.global->symbol; });
  return found == globals_.end() ? nullptr : &*found;
}

std::shared_ptr<runtime::Memory> ModuleVariables::find(const std::string& symbol) const {
  const Placed* placed = find_placed(symbol);
  return placed == nullptr ? nullptr : placed->memory;
}

std::function<void()> ModuleVariables::prepare_reset(const std::string& symbol) const {
  const Placed& placed = *find_placed(symbol);
  // Loading the code again spares every variable a second copy that is seldom needed.
  return [&session = session_, to = placed.memory,
          from = placed.initial ? placed.initial : session_.load(*code_)->find_variable(symbol)] {
    queue_copy(session.queue(), from, to);
  };
}

std::set<std::string> ModuleVariables::carry_to(const ModuleVariables* next,
                                                const std::set<std::string>& forgone,
                                                const Relocation& standing) const {
  return Carry{*this, next, standing}.run(forgone);
}

}  // namespace hotgraph::detail
