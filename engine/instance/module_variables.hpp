#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "engine/instance/session.hpp"

namespace hotgraph::detail {

/// The `__device__` variables of one loaded module.
class ModuleVariables {
 public:
  /// To be made before any of its kernels is queued.
  ModuleVariables(const Session& session, std::shared_ptr<const jit::CompiledModule> code,
                  runtime::Module& loaded);

  /// Queues copies to the variables of `next` that have the same name, type and initialiser, with pointers
  /// into this module turned to the same place in that one. Where one has no such place, its variable is left
  /// as it starts, and so are the symbols in `forgone`. `next` may be null. Returns the names of the
  /// variables that were not copied. If any may hold a pointer, it waits for the queued launches.
  [[nodiscard]] std::set<std::string> carry_to(const ModuleVariables* next,
                                               const std::set<std::string>& forgone) const;

 private:
  class Carry;
  struct Placed {
    const jit::Global* global{};
    std::shared_ptr<runtime::Memory> memory{};   ///< Null when it cannot be found, or shares its name.
    std::shared_ptr<runtime::Memory> initial{};  ///< A copy on the host, if its initialiser has addresses.
  };

  [[nodiscard]] std::shared_ptr<runtime::Memory> queue_download(
      const std::shared_ptr<runtime::Memory>& memory) const;

  const Session& session_;
  std::shared_ptr<const jit::CompiledModule> code_;
  std::multimap<std::string, Placed> globals_;  ///< By name.
};

}  // namespace hotgraph::detail
