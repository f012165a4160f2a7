#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/jit/compiled_module.hpp"
#include "hotgraph/callback.hpp"
#include "runtime/api/channel.hpp"

namespace hotgraph::nodes {

/// The code behind a `host` or `capture` node.
struct Callable {
  std::shared_ptr<const Callback> callback{};
  /// Throws `InputError` for a call that is bound to fail. Optional.
  std::function<void(const Call&)> vet{};
};

/// A registered `KernelLauncher`, whose members these are.
struct Launcher {
  std::shared_ptr<const Callback> function{};
  std::optional<Dim3> block{};
  bool is_block_fixed{};
  std::uint32_t shared_bytes{};
};

/// What nodes can name besides the pipeline's own declarations. The engine supplies it.
class Catalog {
 public:
  /// A kernel that the caller registered, or null.
  [[nodiscard]] virtual const jit::KernelSignature* registered_kernel(const std::string& name) const = 0;
  /// Null unless that kernel is launched by its own library. Its signature then has no parameters.
  [[nodiscard]] virtual const Launcher* launcher(const std::string& name) const = 0;
  /// A host callback or a capture function. Its `callback` is null when there is none of that name.
  [[nodiscard]] virtual Callable callable(const std::string& name, bool is_capture) const = 0;
  [[nodiscard]] virtual std::vector<std::string> callable_names(bool is_capture) const = 0;
  /// Whether a host callback may touch such memory while the device is busy.
  [[nodiscard]] virtual bool host_can_reach(MemoryKind kind) const = 0;
  /// Whether kernels run in the CPU backend's interpreter.
  [[nodiscard]] virtual bool is_interpreted() const = 0;
  /// What carries communication nodes.
  [[nodiscard]] virtual std::shared_ptr<const runtime::Channel> channel() const = 0;

 protected:
  ~Catalog() = default;
};

}  // namespace hotgraph::nodes
