#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "compiler/lower/modules.hpp"
#include "engine/build/module_variables.hpp"

namespace hotgraph::detail {

/// What becomes of the modules that a graph already has when it is planned again.
enum class ModulePolicy : std::uint8_t {
  keep,     ///< Their files are read only if a define changed or another kernel is asked for.
  reread,   ///< Their files are read; a module whose code is the same keeps its instance.
  restore,  ///< As `keep`, but those with variables get a fresh instance.
};

/// The code of one plan: its modules, the kernels that the engine wrote, and the values of `constants`.
class ModuleSet {
 public:
  /// The bytes of each constant of each module.
  using ConstantValues = std::vector<std::vector<std::vector<std::byte>>>;

  ModuleSet(Workshop& shop, plan::Plan& plan) : shop_(shop), plan_(plan) {}

  /// Compiles and loads the plan's modules, or takes them over from `previous`, which may be null.
  void load(const ModuleSet* previous, ModulePolicy policy, Diagnostics& diagnostics);
  /// The same for the kernels that the engine wrote, all at once.
  void load_generated(const ModuleSet* previous, Diagnostics& diagnostics);

  /// Queues what the variables of new instances can keep of their namesakes' contents, and lists the rest.
  [[nodiscard]] std::vector<std::string> carry_variables(const ModuleSet& previous);

  [[nodiscard]] const jit::CompiledModule* compiled(plan::ModuleId id) const {
    return modules_[id].compiled.get();
  }
  /// Throws `InputError` when the device cannot run it.
  [[nodiscard]] const std::shared_ptr<runtime::Kernel>& kernel(plan::KernelId id);
  /// A kernel that the engine wrote, compiled now if need be.
  [[nodiscard]] const std::shared_ptr<runtime::Kernel>& generated(const plan::Kernel& kernel);
  /// The modules whose code is not that of their namesake in the previous set.
  [[nodiscard]] const std::vector<std::string>& recompiled() const { return recompiled_; }
  [[nodiscard]] std::vector<std::filesystem::path> sources() const;

  /// Whether the cells still give the defines that the modules were compiled with.
  [[nodiscard]] bool defines_hold() const;
  [[nodiscard]] bool has_state() const;

  /// Constants change in three steps, so that an update cannot half happen: evaluating may throw, setting
  /// cannot, and the device gets the values just before the next launch.
  [[nodiscard]] ConstantValues evaluate_constants() const;
  void set_constants(ConstantValues values) noexcept;
  void send_constants();

 private:
  struct Constant {
    lower::ConstantLayout layout;
    std::shared_ptr<runtime::Memory> variable;
    std::vector<std::byte> value{};
    bool is_sent{};
  };
  struct Instance {
    jit::ModuleRequest request{};
    std::set<std::string> named{};  ///< The kernels of `request` that nodes named when it was made.
    std::shared_ptr<const jit::CompiledModule> compiled{};
    std::shared_ptr<runtime::Module> loaded{};
    std::shared_ptr<const ModuleVariables> variables{};  ///< Null without state, and in a dry workshop.
    std::vector<Constant> constants{};

    [[nodiscard]] bool has_sent(const Constant& constant) const;
  };

  [[nodiscard]] const Instance* find(const std::string& name) const;
  void keep_earlier_names(plan::Module& module, const Instance& old) const;
  void start(plan::ModuleId id, const Instance* old);
  void prepare_constants(plan::ModuleId id, const Instance* same_instance);
  void compile_generated(const std::vector<const plan::Kernel*>& wanted, Diagnostics& diagnostics);

  Workshop& shop_;
  plan::Plan& plan_;
  std::vector<Instance> modules_;
  std::map<std::string, plan::ModuleId> ids_;
  std::vector<std::shared_ptr<runtime::Kernel>> kernels_;
  std::map<std::string, std::shared_ptr<runtime::Kernel>> generated_;
  std::vector<std::string> recompiled_;
  ModulePolicy policy_{};
  bool has_unsent_constants_ = true;
};

}  // namespace hotgraph::detail
