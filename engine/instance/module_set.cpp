#include "engine/instance/module_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "compiler/ir/binding.hpp"
#include "compiler/passes/compile.hpp"
#include "engine/instance/registered_kernels.hpp"

namespace hotgraph::detail {
namespace {

using jit::ModuleRequest;

/// Inline source that moved within its file compiles to other line numbers.
bool stands_where_it_stood(const ModuleRequest& a, const ModuleRequest& b) {
  return std::ranges::equal(a.units, b.units, [](const auto& x, const auto& y) {
    return x.source.empty() || x.position.line == y.position.line;
  });
}

/// Not every pointer to its data can be found and moved, which matters more than its line numbers.
bool may_be_pointed_into(const jit::CompiledModule& code) { return !code.variable_names.empty(); }

/// A template instance that nobody had asked for is not in code that was compiled earlier.
bool has_all_symbols(runtime::Module& loaded, const jit::CompiledModule& compiled) {
  try {
    return std::ranges::all_of(compiled.kernels,
                               [&](const auto& entry) {
                                 return loaded.find_kernel(entry.second.symbol,
                                                           slots_of(entry.second.parameters)) != nullptr;
                               }) &&
           std::ranges::all_of(compiled.variables, [&](const auto& entry) {
             return loaded.find_variable(entry.second.symbol) != nullptr;
           });
  } catch (const InputError&) {
    return false;
  }
}

std::shared_ptr<runtime::Module> load_code(const Session& session, const ir::Module& module) {
  if (!module.has_constant_buffer) return session.load(*module.compiled);
  // A kernel that is launched early may read constant memory before its `griddepcontrol.wait`, and CUDA does
  // not promise that the wait clears the constant cache. So these kernels get plain edges, whoever writes.
  jit::CompiledModule plain = *module.compiled;
  for (runtime::Image& image : plain.images) image.programmatic_kernels.clear();
  return session.load(plain);
}

std::vector<std::byte> evaluate(const ir::ValueGraph& values, const nodes::ConstantLayout& layout) {
  std::vector<std::byte> bytes(layout.bytes);
  for (const ir::ScalarSlot& slot : layout.slots) ir::store_scalar(values, slot, bytes.data());
  return bytes;
}

}  // namespace

std::string dropped_variable(const std::string& variable, const std::string& module) {
  return fmt::format("contents of variable '{}' of module '{}'", variable, module);
}

bool ModuleSet::Loaded::has_sent(const Constant& constant) const {
  return std::ranges::any_of(constants, [&](const Constant& own) {
    return own.is_sent && own.layout.symbol == constant.layout.symbol && own.value == constant.value;
  });
}

ModuleSet::ModuleSet(Session& session, const ir::Plan& plan, const ModuleSet* previous, ModulePolicy policy,
                     Diagnostics& diagnostics)
    : session_(session),
      plan_(plan),
      policy_(policy),
      modules_(plan.modules.size()),
      kernels_(plan.kernels.size()) {
  for (ir::ModuleId id = 0; id < modules_.size(); ++id) {
    const bool has_namesake =
        previous != nullptr && previous->plan_.module_ids.contains(plan.modules[id].name);
    if (plan.modules[id].compiled) diagnostics.attempt([&] { load(id, has_namesake ? previous : nullptr); });
  }
  if (previous == nullptr) return;
  utilities_ = previous->utilities_;
  for (ir::KernelId id = 0; id < previous->kernels_.size(); ++id) {
    const ir::Kernel& kernel = previous->plan_.kernels[id];
    const auto same = plan.kernel_ids.find({ir::none, kernel.symbol});
    if (!kernel.source.empty() && same != plan.kernel_ids.end())
      kernels_[same->second] = previous->kernels_[id];
  }
}

void ModuleSet::load(ir::ModuleId id, const ModuleSet* previous) {
  const ir::Module& module = plan_.modules[id];
  const jit::CompiledModule& code = *module.compiled;
  const Loaded* kept = nullptr;
  if (previous != nullptr) {
    const ir::ModuleId old_id = previous->plan_.module_ids.at(module.name);
    const ir::Module& was = previous->plan_.modules[old_id];
    const Loaded& old = previous->modules_[old_id];
    if (was.compiled->fingerprint != code.fingerprint ||
        (was.compiled != module.compiled && !has_all_symbols(*old.module, code))) {
      recompiled_.push_back(module.name);
    } else if (was.buffers == module.buffers &&
               (module.has_changing_variables()
                    ? policy_ != ModulePolicy::restore
                    : may_be_pointed_into(code) || stands_where_it_stood(was.request, module.request))) {
      kept = &old;
    }
  }

  Loaded& loaded = modules_[id];
  try {
    loaded.module = kept != nullptr ? kept->module : load_code(session_, module);
  } catch (const InputError& error) {
    fail(module.request.position,
         fmt::format("module '{}' cannot be loaded: {}", module.name, error.message()));
  }
  if (kept != nullptr) {
    loaded.variables = kept->variables;
  } else if (module.has_changing_variables() && !session_.is_dry()) {
    loaded.variables =
        std::make_shared<ModuleVariables>(session_, module.compiled, *loaded.module, module.buffers);
  }
  prepare_constants(id, kept);

  // A variable that the pipeline has stopped setting must go back to how the code starts it.
  const auto is_still_set = [&](const Constant& before) {
    return std::ranges::any_of(
        loaded.constants, [&](const Constant& now) { return now.layout.symbol == before.layout.symbol; });
  };
  if (kept != nullptr && !std::ranges::all_of(kept->constants, is_still_set)) {
    recompiled_.push_back(module.name);
    load(id, nullptr);
  }
}

void ModuleSet::prepare_constants(ir::ModuleId id, const Loaded* same_module) {
  Loaded& loaded = modules_[id];
  loaded.constants.clear();
  for (nodes::ConstantLayout& layout : nodes::lower_constants(plan_.modules[id])) {
    Constant constant{.variable = loaded.module->find_variable(layout.symbol),
                      .value = evaluate(plan_.values, layout)};
    constant.layout = std::move(layout);
    constant.is_sent = same_module != nullptr && same_module->has_sent(constant);
    // The linker drops a variable that no kernel uses.
    if (constant.variable) loaded.constants.push_back(std::move(constant));
  }
}

std::vector<std::string> ModuleSet::carry_variables(const ModuleSet& previous, const Relocation& standing) {
  std::vector<std::string> dropped;
  if (policy_ == ModulePolicy::restore) return dropped;
  for (const auto& [name, old_id] : previous.plan_.module_ids) {
    const Loaded& old = previous.modules_[old_id];
    Loaded none;
    Loaded& next = plan_.module_ids.contains(name) ? modules_[plan_.module_ids.at(name)] : none;
    if (!old.variables || old.variables == next.variables) continue;
    // A variable that `constants` has stopped setting goes back to how the code starts it.
    std::set<std::string> unset;
    for (const Constant& constant : old.constants) unset.insert(constant.layout.symbol);
    for (const Constant& constant : next.constants) unset.erase(constant.layout.symbol);

    const std::set<std::string> lost = old.variables->carry_to(next.variables.get(), unset, standing);
    for (const std::string& variable : lost) dropped.push_back(dropped_variable(variable, name));
    for (const jit::Global& global : previous.plan_.modules[old_id].compiled->globals.all) {
      if (lost.contains(global.name)) continue;
      if (next.variables &&
          (global.is_state || previous.plan_.modules[old_id].buffers.contains(global.symbol)))
        carried_.emplace(plan_.module_ids.at(name), global.symbol);
      if (!global.is_state) continue;
      for (Constant& constant : next.constants)
        constant.is_sent =
            constant.is_sent || (constant.layout.symbol == global.symbol && old.has_sent(constant));
    }
  }
  return dropped;
}

std::set<std::string> ModuleSet::replaced_data(const ModuleSet& previous) const {
  std::set<std::string> names;
  for (const auto& [name, old_id] : previous.plan_.module_ids) {
    const auto id = plan_.module_ids.find(name);
    const bool stands =
        id != plan_.module_ids.end() && modules_[id->second].module == previous.modules_[old_id].module;
    if (!stands && !previous.plan_.modules[old_id].compiled->globals.all.empty()) names.insert(name);
  }
  return names;
}

ModuleSet::Data ModuleSet::data_of(ir::ModuleId id) const {
  const jit::Globals& globals = plan_.modules[id].compiled->globals;
  Data data;
  for (const jit::Global& global : globals.all) {
    if (!globals.has_own_symbol(global)) continue;
    if (auto memory = modules_[id].module->find_variable(global.symbol))
      data.emplace(&global, std::move(memory));
  }
  return data;
}

void ModuleSet::trace_data(const ModuleSet& previous, Relocation& relocation) const {
  std::map<std::string, Data> present;
  for (const auto& [name, id] : plan_.module_ids) {
    for (const auto& entry : present[name] = data_of(id)) relocation.keep(*entry.second);
  }
  for (const std::string& name : replaced_data(previous)) {
    const ir::ModuleId old_id = previous.plan_.module_ids.at(name);
    const jit::Globals& before = previous.plan_.modules[old_id].compiled->globals;
    const auto id = plan_.module_ids.find(name);
    for (const auto& [was, from] : previous.data_of(old_id)) {
      const jit::Global* now = id == plan_.module_ids.end()
                                   ? nullptr
                                   : before.counterpart(*was, plan_.modules[id->second].compiled->globals);
      relocation.move(*from, present[name][now].get());
    }
  }
}

std::shared_ptr<runtime::Kernel> load_utility(const Session& session, const ir::Kernel& kernel,
                                              std::shared_ptr<const jit::PackedCode> pack,
                                              jit::CompileCounts& counts) {
  Diagnostics diagnostics;
  const Session::Modules code =
      session.run_compiler(std::array{passes::module_request(kernel, std::move(pack))}, counts, diagnostics);
  diagnostics.throw_if_any();
  return session.load(*code.front())->find_kernel(kernel.symbol, kernel.parameters);
}

const std::shared_ptr<runtime::Kernel>& ModuleSet::utility(const ir::Kernel& kernel) {
  std::shared_ptr<runtime::Kernel>& found = utilities_[kernel.symbol];
  if (found) return found;
  struct Made {
    jit::CompileCounts counts;
    std::shared_ptr<runtime::Kernel> kernel;
  };
  const auto made =
      session_.provide("(utility)", kernel.symbol, [&session = session_, kernel, pack = plan_.pack] {
        auto result = std::make_shared<Made>();
        result->kernel = load_utility(session, kernel, pack, result->counts);
        return result;
      });
  if (!made) return found;
  session_.add_counts(std::exchange(made->counts, {}));
  return found = made->kernel;
}

const std::shared_ptr<runtime::Kernel>& ModuleSet::kernel(ir::KernelId id) {
  if (id >= kernels_.size()) kernels_.resize(plan_.kernels.size());
  std::shared_ptr<runtime::Kernel>& found = kernels_[id];
  if (found) return found;
  const ir::Kernel& wanted = plan_.kernels[id];
  if (wanted.module != ir::none) {
    // The module's own failure has been reported.
    if (!modules_[wanted.module].module) throw PipelineError({});
    found = modules_[wanted.module].module->find_kernel(wanted.symbol, wanted.parameters);
  } else if (wanted.source.empty()) {
    found = session_.engine().kernel(wanted.symbol)->kernel;
  } else if (wanted.compiled) {
    found = session_.load(*wanted.compiled)->find_kernel(passes::linker_name(wanted), wanted.parameters);
  } else {
    return found;
  }
  if (!found) throw InputError(fmt::format("the loaded code has no kernel '{}'", wanted.symbol));
  return found;
}

ModuleSet::ConstantValues ModuleSet::evaluate_constants() const {
  ConstantValues values(modules_.size());
  for (std::size_t id = 0; id < modules_.size(); ++id) {
    for (const Constant& constant : modules_[id].constants)
      values[id].push_back(evaluate(plan_.values, constant.layout));
  }
  return values;
}

void ModuleSet::set_constants(ConstantValues values) noexcept {
  for (std::size_t id = 0; id < values.size(); ++id) {
    for (std::size_t k = 0; k < values[id].size(); ++k) {
      Constant& constant = modules_[id].constants[k];
      if (constant.value == values[id][k]) continue;
      constant.value = std::move(values[id][k]);
      constant.is_sent = false;
      has_unsent_constants_ = true;
    }
  }
}

void ModuleSet::forget_sent_constants() noexcept {
  for (Loaded& loaded : modules_) {
    for (Constant& constant : loaded.constants) constant.is_sent = false;
  }
  has_unsent_constants_ = true;
}

void ModuleSet::for_each_constant(
    const std::function<void(const runtime::Span&, std::span<const std::byte>)>& visit) const {
  for (const Loaded& loaded : modules_) {
    for (const Constant& constant : loaded.constants)
      visit({constant.variable, 0, constant.value.size()}, constant.value);
  }
}

void ModuleSet::send_constants() {
  if (!has_unsent_constants_) return;
  for (Loaded& loaded : modules_) {
    for (Constant& constant : loaded.constants) {
      if (!constant.is_sent)
        session_.queue().write({constant.variable, 0, constant.value.size()}, constant.value);
      constant.is_sent = true;
    }
  }
  has_unsent_constants_ = false;
}

}  // namespace hotgraph::detail
