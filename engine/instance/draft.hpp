#pragma once

#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/passes/passes.hpp"
#include "engine/instance/instance.hpp"
#include "engine/instance/rank_validator.hpp"

namespace hotgraph::detail {

/// The callbacks, kernels and channel that the nodes of one definition can name.
class EngineCatalog final : public nodes::Catalog {
 public:
  EngineCatalog(const Session& session, const Definition& definition)
      : session_(session), definition_(definition) {}

  [[nodiscard]] const jit::KernelSignature* registered_kernel(const std::string& name) const override;
  [[nodiscard]] const nodes::Launcher* launcher(const std::string& name) const override;
  [[nodiscard]] nodes::Callable callable(const std::string& name, bool is_capture) const override;
  [[nodiscard]] std::vector<std::string> callable_names(bool is_capture) const override;
  [[nodiscard]] bool host_can_reach(MemoryKind kind) const override {
    return detail::host_can_reach(session_.device(), kind);
  }
  [[nodiscard]] bool is_interpreted() const override { return session_.target().interpreted; }
  [[nodiscard]] std::shared_ptr<const runtime::Channel> channel() const override {
    return session_.engine().channel(session_.is_dry());
  }

 private:
  const Session& session_;
  const Definition& definition_;
};

/// A new program on its way through the passes, with the instance that `bind` makes for it. It changes
/// nothing in the graph that it is meant for, so it can be dropped at any time.
struct Draft {
  /// `previous` is the instance of that graph, or null. `ranks` are asked to agree only when there is none.
  Draft(Session& session, GraphSpec spec, const Instance* previous, RankValidator& ranks,
        passes::CodeStore& code, Diagnostics diagnostics);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() = default;

  /// Runs the passes up to `last`, or all, and compiles what they lack on this thread.
  void run_passes(std::string_view last);
  /// Runs the pass named `bind`, which must be the next. Returns false if the session then `is_lacking`.
  [[nodiscard]] bool bind();
  /// Lets go of all memory and loaded code, which `bind` will then provide again.
  void drop_instance();

  std::unique_ptr<Program> program;
  EngineCatalog catalog;
  std::unique_ptr<Instance> instance;
  passes::Compilation compilation;

 private:
  Session& session_;
  std::size_t bind_pass_ = std::numeric_limits<std::size_t>::max();
};

/// Only the `expand` pass, for questions that need no code. `session` and `previous` may be null; the buffers
/// of `previous` keep the layouts that their files had.
[[nodiscard]] Program expand_only(GraphSpec spec, const Session* session, const ir::Plan* previous,
                                  Diagnostics& diagnostics);

}  // namespace hotgraph::detail
