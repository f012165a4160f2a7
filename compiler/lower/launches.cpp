#include "compiler/lower/launches.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/lower/arguments.hpp"
#include "compiler/lower/hidden_accesses.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::lower {
namespace {

struct Found {
  const jit::KernelSignature* signature{};
  plan::ModuleId module = plan::none;
};

[[noreturn]] void refuse_unknown(const plan::Plan& plan, const std::vector<plan::ModuleId>& searched,
                                 const dsl::KernelNode& launch, const Catalog& catalog) {
  const dsl::Name& name = launch.kernel;
  std::vector<std::string> known;
  for (const plan::ModuleId id : searched) {
    const jit::CompiledModule* module = catalog.module(id);
    // The kernel may well be in a module that failed, whose own errors are reported.
    if (module == nullptr) throw PipelineError({});
    if (const auto why = module->unusable.find(name.text); why != module->unusable.end()) {
      fail(name.position, fmt::format("'{}' of module '{}' cannot be launched: {}", name.text,
                                      plan.modules[id].name, why->second));
    }
    known.insert(known.end(), module->kernel_names.begin(), module->kernel_names.end());
  }
  fail(name.position,
       launch.module ? fmt::format("module '{}' has no kernel '{}'", launch.module->text, name.text)
                     : fmt::format("no module has a kernel '{}'", name.text),
       known.empty() ? "a kernel is a __global__ function of a module under 'modules'"
                     : suggest(name.text, known));
}

Found find_kernel(const NodeBuilder& builder, const dsl::KernelNode& launch, const Catalog& catalog) {
  const plan::Plan& plan = builder.plan();
  std::vector<plan::ModuleId> searched;
  Found found;
  for (const plan::ModuleId id : plan.unit_of(builder.node()).modules) {
    if (!plan.modules[id].may_hold(launch)) continue;
    searched.push_back(id);
    const jit::CompiledModule* module = catalog.module(id);
    if (module == nullptr || !module->kernels.contains(launch.kernel.text)) continue;
    if (found.signature != nullptr) {
      fail(launch.kernel.position,
           fmt::format("modules '{}' and '{}' both have a kernel '{}'", plan.modules[found.module].name,
                       plan.modules[id].name, launch.kernel.text),
           fmt::format("choose one, as in 'module: {}'", plan.modules[id].source->name.text));
    }
    found = {&module->kernels.at(launch.kernel.text), id};
  }
  if (found.signature == nullptr && !launch.module)
    found.signature = catalog.registered_kernel(launch.kernel.text);
  if (found.signature == nullptr) refuse_unknown(plan, searched, launch, catalog);
  return found;
}

}  // namespace

void lower_launch(NodeBuilder& builder, const dsl::KernelNode& launch, const Catalog& catalog,
                  ConfinementProver& prover) {
  const Found found = find_kernel(builder, launch, catalog);
  plan::KernelWork work{.counts_threads = launch.counts_threads,
                        .extent = builder.use(launch.extent),
                        .block = builder.use(launch.block),
                        .cluster = builder.use(launch.cluster),
                        .shared = builder.use(launch.shared),
                        .cooperative = builder.use(launch.cooperative),
                        .priority = builder.use(launch.priority),
                        .required = found.signature->required};
  plan::Cells& cells = builder.plan().cells;
  for (const plan::Formula& axis : work.cluster) cells.mark(axis, plan::in_fixed_field);
  if (work.cooperative) cells.mark(*work.cooperative, plan::in_fixed_field);
  if (work.priority) cells.mark(*work.priority, plan::in_fixed_field);

  lower_arguments(builder, launch, *found.signature, work);
  add_kernel_effects(builder, launch, work, found.signature->effects.get(), prover);

  plan::Kernel kernel{.symbol = found.signature->symbol,
                      .module = found.module,
                      .has_state = found.module != plan::none && catalog.module(found.module)->has_state};
  for (const jit::Parameter& parameter : found.signature->parameters) {
    kernel.parameters.push_back({parameter.offset, parameter.size});
    work.argument_bytes = std::max(work.argument_bytes, parameter.offset + parameter.size);
  }
  work.kernel = builder.plan().add_kernel(std::move(kernel));
  builder.set(std::move(work));
}

}  // namespace hotgraph::lower
