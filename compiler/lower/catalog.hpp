#pragma once

#include <string>
#include <vector>

#include "compiler/jit/compiled_module.hpp"
#include "compiler/plan/work.hpp"

namespace hotgraph::lower {

/// The kernels and callbacks that nodes can name.
class Catalog {
 public:
  /// Null for a module that did not compile.
  [[nodiscard]] virtual const jit::CompiledModule* module(plan::ModuleId id) const = 0;
  /// A kernel that the caller registered, or null.
  [[nodiscard]] virtual const jit::KernelSignature* registered_kernel(const std::string& name) const = 0;
  /// Its `callback` is null when there is none of that name.
  [[nodiscard]] virtual plan::Callable callback(const std::string& name) const = 0;
  [[nodiscard]] virtual std::vector<std::string> callback_names() const = 0;
  /// The same for capture functions.
  [[nodiscard]] virtual plan::Callable capture(const std::string& name) const = 0;
  [[nodiscard]] virtual std::vector<std::string> capture_names() const = 0;
  /// Whether a host callback may touch such memory while the device is busy.
  [[nodiscard]] virtual bool host_can_reach(MemoryKind kind) const = 0;
  /// What carries communication nodes.
  [[nodiscard]] virtual std::shared_ptr<const runtime::Channel> channel() const = 0;

 protected:
  ~Catalog() = default;
};

}  // namespace hotgraph::lower
