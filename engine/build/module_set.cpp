#include "engine/build/module_set.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/bind/binding.hpp"

namespace hotgraph::detail {
namespace {

using jit::ModuleRequest;

/// Inline source that moved within its file compiles to other line numbers.
bool stands_where_it_stood(const ModuleRequest& a, const ModuleRequest& b) {
  return std::ranges::equal(a.units, b.units, [](const auto& x, const auto& y) {
    return x.source.empty() || x.position.line == y.position.line;
  });
}

std::vector<runtime::ParameterSlot> slots_of(const jit::KernelSignature& signature) {
  std::vector<runtime::ParameterSlot> slots;
  slots.reserve(signature.parameters.size());
  for (const jit::Parameter& parameter : signature.parameters)
    slots.push_back({parameter.offset, parameter.size});
  return slots;
}

/// A template instance that nobody had asked for is not in code that was compiled earlier.
bool has_all_symbols(runtime::Module& loaded, const jit::CompiledModule& compiled) {
  try {
    return std::ranges::all_of(compiled.kernels,
                               [&](const auto& entry) {
                                 return loaded.find_kernel(entry.second.symbol, slots_of(entry.second)) !=
                                        nullptr;
                               }) &&
           std::ranges::all_of(compiled.variables, [&](const auto& entry) {
             return loaded.find_variable(entry.second.symbol) != nullptr;
           });
  } catch (const InputError&) {
    return false;
  }
}

std::vector<std::byte> evaluate(const plan::Cells& cells, const lower::ConstantLayout& layout) {
  std::vector<std::byte> bytes(layout.bytes);
  for (const plan::ScalarSlot& slot : layout.slots) bind::store_scalar(cells, slot, bytes.data());
  return bytes;
}

}  // namespace

bool ModuleSet::Instance::has_sent(const Constant& constant) const {
  return std::ranges::any_of(constants, [&](const Constant& own) {
    return own.is_sent && own.layout.symbol == constant.layout.symbol && own.value == constant.value;
  });
}

const ModuleSet::Instance* ModuleSet::find(const std::string& name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? nullptr : &modules_[found->second];
}

void ModuleSet::load(const ModuleSet* previous, ModulePolicy policy, Diagnostics& diagnostics) {
  const auto namesake = [&](plan::ModuleId id) {
    return previous == nullptr ? nullptr : previous->find(plan_.modules[id].name);
  };
  policy_ = policy;
  modules_.resize(plan_.modules.size());
  std::vector<ModuleRequest> requests;
  std::vector<plan::ModuleId> requesters;
  for (plan::ModuleId id = 0; id < modules_.size(); ++id) {
    plan::Module& module = plan_.modules[id];
    ids_[module.name] = id;
    const Instance* old = namesake(id);
    const bool may_reuse = old != nullptr && policy != ModulePolicy::reread &&
                           previous->plan_.modules[previous->ids_.at(module.name)].source == module.source;
    modules_[id].named = module.kernels;
    const bool is_sound = diagnostics.attempt([&] {
      if (may_reuse) keep_earlier_names(module, *old);
      modules_[id].request = lower::module_request(plan_, module);
    });
    if (!is_sound) continue;
    if (may_reuse && asks_the_same(old->request, modules_[id].request)) {
      modules_[id].compiled = old->compiled;
    } else {
      requests.push_back(modules_[id].request);
      requesters.push_back(id);
    }
  }
  const auto results = shop_.compile(requests, diagnostics);
  for (std::size_t k = 0; k < results.size(); ++k) modules_[requesters[k]].compiled = results[k];
  for (plan::ModuleId id = 0; id < modules_.size(); ++id) {
    if (modules_[id].compiled) diagnostics.attempt([&] { start(id, namesake(id)); });
  }
}

// Names stay looked up, so that swapping between two kernels compiles once. Each template instance adds to
// every later compilation and may not suit other defines, so only the latest stay.
void ModuleSet::keep_earlier_names(plan::Module& module, const Instance& old) const {
  const std::set<std::string> compiled{old.request.kernels.begin(), old.request.kernels.end()};
  const bool has_same_defines = old.request.defines == lower::evaluate_defines(plan_, module);
  const bool needs_no_compiling = has_same_defines && std::ranges::includes(compiled, module.kernels);
  for (const std::string& name : compiled) {
    const bool may_instantiate = name.find_first_of("<(") != std::string::npos;
    if (needs_no_compiling || !may_instantiate || (has_same_defines && old.named.contains(name)))
      module.kernels.insert(name);
  }
}

void ModuleSet::start(plan::ModuleId id, const Instance* old) {
  Instance& instance = modules_[id];
  const jit::CompiledModule& code = *instance.compiled;
  const bool is_same_code = old != nullptr && old->compiled->fingerprint == code.fingerprint &&
                            (old->compiled == instance.compiled || has_all_symbols(*old->loaded, code));
  if (old != nullptr && !is_same_code) recompiled_.push_back(instance.request.name);
  const bool keeps_instance =
      is_same_code && (code.has_state ? policy_ != ModulePolicy::restore
                                      : stands_where_it_stood(old->request, instance.request));
  try {
    instance.loaded = keeps_instance ? old->loaded : shop_.load(code);
  } catch (const InputError& error) {
    instance.compiled = nullptr;
    fail(instance.request.position,
         fmt::format("module '{}' cannot be loaded: {}", instance.request.name, error.message()));
  }
  if (keeps_instance) {
    instance.variables = old->variables;
  } else if (code.has_state && !shop_.is_dry()) {
    instance.variables = std::make_shared<ModuleVariables>(shop_, instance.compiled, *instance.loaded);
  }
  prepare_constants(id, keeps_instance ? old : nullptr);
  // A variable that the pipeline has stopped setting must go back to how the code starts it.
  const auto is_still_set = [&](const Constant& before) {
    return std::ranges::any_of(
        instance.constants, [&](const Constant& now) { return now.layout.symbol == before.layout.symbol; });
  };
  if (keeps_instance && !std::ranges::all_of(old->constants, is_still_set)) {
    recompiled_.push_back(instance.request.name);
    start(id, nullptr);
  }
}

void ModuleSet::prepare_constants(plan::ModuleId id, const Instance* same_instance) {
  Instance& instance = modules_[id];
  instance.constants.clear();
  for (lower::ConstantLayout& layout : lower::lower_constants(plan_.modules[id], *instance.compiled)) {
    Constant constant{.variable = instance.loaded->find_variable(layout.symbol),
                      .value = evaluate(plan_.cells, layout)};
    constant.layout = std::move(layout);
    constant.is_sent = same_instance != nullptr && same_instance->has_sent(constant);
    // The linker drops a variable that no kernel uses.
    if (constant.variable) instance.constants.push_back(std::move(constant));
  }
}

std::vector<std::string> ModuleSet::carry_variables(const ModuleSet& previous) {
  std::vector<std::string> dropped;
  if (policy_ == ModulePolicy::restore) return dropped;
  for (const auto& [name, old_id] : previous.ids_) {
    const Instance& old = previous.modules_[old_id];
    Instance none;
    Instance& next = ids_.contains(name) ? modules_[ids_.at(name)] : none;
    if (!old.variables || old.variables == next.variables) continue;
    // A variable that `constants` has stopped setting goes back to how the code starts it.
    std::set<std::string> unset;
    for (const Constant& constant : old.constants) unset.insert(constant.layout.symbol);
    for (const Constant& constant : next.constants) unset.erase(constant.layout.symbol);

    const std::set<std::string> lost = old.variables->carry_to(next.variables.get(), unset);
    for (const std::string& variable : lost)
      dropped.push_back(fmt::format("contents of variable '{}' of module '{}'", variable, name));
    for (const jit::Global& global : old.compiled->globals.all) {
      if (!global.is_state || lost.contains(global.name)) continue;
      for (Constant& constant : next.constants)
        constant.is_sent =
            constant.is_sent || (constant.layout.symbol == global.symbol && old.has_sent(constant));
    }
  }
  return dropped;
}

void ModuleSet::load_generated(const ModuleSet* previous, Diagnostics& diagnostics) {
  std::vector<const plan::Kernel*> wanted;
  for (const plan::Kernel& kernel : plan_.kernels) {
    if (kernel.source.empty() || generated_.contains(kernel.symbol)) continue;
    if (previous != nullptr && previous->generated_.contains(kernel.symbol)) {
      generated_[kernel.symbol] = previous->generated_.at(kernel.symbol);
    } else {
      wanted.push_back(&kernel);
    }
  }
  compile_generated(wanted, diagnostics);
}

void ModuleSet::compile_generated(const std::vector<const plan::Kernel*>& wanted, Diagnostics& diagnostics) {
  std::vector<ModuleRequest> requests;
  requests.reserve(wanted.size());
  for (const plan::Kernel* kernel : wanted) requests.push_back(lower::module_request(*kernel));
  const auto results = shop_.compile(requests, diagnostics);
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (results[k])
      generated_[wanted[k]->symbol] =
          shop_.load(*results[k])->find_kernel(wanted[k]->symbol, wanted[k]->parameters);
  }
}

const std::shared_ptr<runtime::Kernel>& ModuleSet::generated(const plan::Kernel& kernel) {
  if (!generated_.contains(kernel.symbol)) {
    Diagnostics diagnostics;
    compile_generated({&kernel}, diagnostics);
    diagnostics.throw_if_any();
  }
  return generated_.at(kernel.symbol);
}

const std::shared_ptr<runtime::Kernel>& ModuleSet::kernel(plan::KernelId id) {
  if (id >= kernels_.size()) kernels_.resize(plan_.kernels.size());
  std::shared_ptr<runtime::Kernel>& found = kernels_[id];
  if (found) return found;
  const plan::Kernel& wanted = plan_.kernels[id];
  if (wanted.module != plan::none) {
    found = modules_[wanted.module].loaded->find_kernel(wanted.symbol, wanted.parameters);
  } else {
    found = wanted.source.empty() ? shop_.engine().kernel(wanted.symbol)->kernel : generated(wanted);
  }
  if (!found) throw InputError(fmt::format("the loaded code has no kernel '{}'", wanted.symbol));
  return found;
}

std::vector<std::filesystem::path> ModuleSet::sources() const {
  std::vector<std::filesystem::path> files;
  for (const Instance& instance : modules_) {
    if (instance.compiled)
      files.insert(files.end(), instance.compiled->sources.begin(), instance.compiled->sources.end());
    for (const jit::UnitRequest& unit : instance.request.units) {
      if (!unit.file.empty()) files.push_back(unit.file);
    }
  }
  return files;
}

bool ModuleSet::defines_hold() const {
  return std::ranges::equal(modules_, plan_.modules,
                            [&](const Instance& instance, const plan::Module& module) {
                              return instance.request.defines == lower::evaluate_defines(plan_, module);
                            });
}

bool ModuleSet::has_state() const {
  return std::ranges::any_of(modules_, [](const Instance& instance) { return instance.compiled->has_state; });
}

ModuleSet::ConstantValues ModuleSet::evaluate_constants() const {
  ConstantValues values(modules_.size());
  for (std::size_t id = 0; id < modules_.size(); ++id) {
    for (const Constant& constant : modules_[id].constants)
      values[id].push_back(evaluate(plan_.cells, constant.layout));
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

void ModuleSet::send_constants() {
  if (!has_unsent_constants_) return;
  for (Instance& instance : modules_) {
    for (Constant& constant : instance.constants) {
      if (!constant.is_sent)
        shop_.queue().write({constant.variable, 0, constant.value.size()}, constant.value);
      constant.is_sent = true;
    }
  }
  has_unsent_constants_ = false;
}

}  // namespace hotgraph::detail
