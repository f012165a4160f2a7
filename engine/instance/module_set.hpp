#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/nodes/support/constants.hpp"
#include "engine/instance/module_variables.hpp"
#include "engine/instance/program.hpp"

namespace hotgraph::detail {

/// Compiles and loads a kernel of the engine's own that no node launches. It needs no lock.
[[nodiscard]] std::shared_ptr<runtime::Kernel> load_utility(const Session& session, const ir::Kernel& kernel,
                                                            std::shared_ptr<const jit::PackedCode> pack,
                                                            jit::CompileCounts& counts);

/// As a report's `dropped` has it.
[[nodiscard]] std::string dropped_variable(const std::string& variable, const std::string& module);

/// The loaded code of one plan: its modules, the kernels that the engine wrote, and the values of
/// `constants`.
class ModuleSet {
 public:
  /// The bytes of each constant of each module.
  using ConstantValues = std::vector<std::vector<std::vector<std::byte>>>;

  /// Loads the plan's modules, or takes them over from `previous`, which may be null.
  ModuleSet(Session& session, const ir::Plan& plan, const ModuleSet* previous, ModulePolicy policy,
            Diagnostics& diagnostics);

  /// Queues what the variables of new instances can keep of their namesakes' contents, and lists the rest.
  [[nodiscard]] std::vector<std::string> carry_variables(const ModuleSet& previous,
                                                         const Relocation& standing);
  /// The names of the modules of `previous` that have data and are not loaded in this set as they were there.
  [[nodiscard]] std::set<std::string> replaced_data(const ModuleSet& previous) const;
  /// Adds where the data of those modules is in this set.
  void trace_data(const ModuleSet& previous, Relocation& relocation) const;

  /// Whether that has given the variable of this buffer the contents that it had.
  [[nodiscard]] bool has_carried(ir::BufferId id) const {
    return carried_.contains({plan_.buffers[id].module, plan_.symbol_of(id)});
  }
  /// Null if none of the module's variables can change, if it did not load, and in a dry session.
  [[nodiscard]] const std::shared_ptr<const ModuleVariables>& variables(ir::ModuleId id) const {
    return modules_[id].variables;
  }

  /// Throws `InputError` when the device cannot run it. Null for a generated kernel that has no code.
  [[nodiscard]] const std::shared_ptr<runtime::Kernel>& kernel(ir::KernelId id);
  /// By id, and null for those that nothing has asked for.
  [[nodiscard]] const std::vector<std::shared_ptr<runtime::Kernel>>& loaded_kernels() const {
    return kernels_;
  }
  /// For when the plan has dropped its latest kernels.
  void forget_dropped_kernels() noexcept { kernels_.resize(std::min(kernels_.size(), plan_.kernels.size())); }
  /// `load_utility`, once for each kernel. Null if the session `is_lacking` it.
  [[nodiscard]] const std::shared_ptr<runtime::Kernel>& utility(const ir::Kernel& kernel);

  /// The modules whose code is not that of their namesake in the previous set.
  [[nodiscard]] const std::vector<std::string>& recompiled() const { return recompiled_; }

  /// Constants change in three steps, so that an update cannot half happen: evaluating may throw, setting
  /// cannot, and the device gets the values just before the next launch.
  [[nodiscard]] ConstantValues evaluate_constants() const;
  void set_constants(ConstantValues values) noexcept;
  void send_constants();
  /// For when other work may have overwritten them.
  void forget_sent_constants() noexcept;
  void for_each_constant(
      const std::function<void(const runtime::Span&, std::span<const std::byte>)>& visit) const;

 private:
  struct Constant {
    nodes::ConstantLayout layout;
    std::shared_ptr<runtime::Memory> variable;
    std::vector<std::byte> value{};
    bool is_sent{};
  };
  struct Loaded {
    std::shared_ptr<runtime::Module> module{};  ///< Null if it did not compile or load.
    std::shared_ptr<const ModuleVariables> variables{};
    std::vector<Constant> constants{};

    [[nodiscard]] bool has_sent(const Constant& constant) const;
  };

  using Data = std::map<const jit::Global*, std::shared_ptr<runtime::Memory>>;

  /// The globals of the module that can be found by their symbols.
  [[nodiscard]] Data data_of(ir::ModuleId id) const;
  /// `previous` is null unless it has a module of the same name.
  void load(ir::ModuleId id, const ModuleSet* previous);
  void prepare_constants(ir::ModuleId id, const Loaded* same_module);

  Session& session_;
  const ir::Plan& plan_;
  ModulePolicy policy_;
  std::vector<Loaded> modules_;
  std::vector<std::shared_ptr<runtime::Kernel>> kernels_;
  std::map<std::string, std::shared_ptr<runtime::Kernel>> utilities_;
  std::vector<std::string> recompiled_;
  std::set<std::pair<ir::ModuleId, std::string>> carried_;  ///< By linker name.
  bool has_unsent_constants_ = true;
};

}  // namespace hotgraph::detail
