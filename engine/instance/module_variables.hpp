#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "engine/instance/relocation.hpp"
#include "engine/instance/session.hpp"

namespace hotgraph::detail {

/// The variables of one loaded module that can change: the `__device__` ones, and those that are buffers.
class ModuleVariables {
 public:
  /// To be made before any of its kernels is queued. `buffers` are linker names.
  ModuleVariables(const Session& session, std::shared_ptr<const jit::CompiledModule> code,
                  runtime::Module& loaded, const std::set<std::string>& buffers);

  /// Null if the loaded code lacks it.
  [[nodiscard]] std::shared_ptr<runtime::Memory> find(const std::string& symbol) const;
  /// Returns the step that queues a variable's initial contents.
  [[nodiscard]] std::function<void()> prepare_reset(const std::string& symbol) const;

  /// Queues copies to the variables of `next` that have the same name, type and initialiser, with pointers
  /// into this module turned to the same place in that one. Where one has no such place, its variable is left
  /// as it starts, and so are the symbols in `forgone`. `next` may be null. Returns the names of the
  /// variables that were not copied. If any may hold a pointer, it waits for the queued launches.
  /// `standing` has the memory that stays where it is.
  [[nodiscard]] std::set<std::string> carry_to(const ModuleVariables* next,
                                               const std::set<std::string>& forgone,
                                               const Relocation& standing) const;

 private:
  class Carry;
  struct Placed {
    const jit::Global* global{};
    std::shared_ptr<runtime::Memory> memory{};   ///< Null when it cannot be found, or shares its name.
    std::shared_ptr<runtime::Memory> initial{};  ///< A copy on the host, if its initialiser has addresses.
    bool can_change{};
  };

  [[nodiscard]] const Placed* find_placed(const std::string& symbol) const;

  const Session& session_;
  std::shared_ptr<const jit::CompiledModule> code_;
  std::vector<Placed> globals_;
};

}  // namespace hotgraph::detail
