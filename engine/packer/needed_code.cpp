#include "engine/packer/needed_code.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/jit/binary/readers.hpp"
#include "compiler/jit/nvrtc/source_place.hpp"
#include "compiler/nodes/support/builtin_kernels.hpp"
#include "compiler/nodes/support/kernel_descriptions.hpp"
#include "compiler/passes/compile.hpp"
#include "engine/optimize/snapshot.hpp"
#include "engine/profile/stamps.hpp"
#include "runtime/support/sort_unique.hpp"
#include "runtime/support/thread_pool.hpp"

namespace hotgraph::detail {
namespace {

std::vector<ir::Kernel> utility_kernels() {
  using enum nodes::Builtin;
  return {nodes::builtin_kernel(copy_region), nodes::builtin_kernel(fill_region), nodes::builtin_kernel(swap),
          stamp_kernel()};
}

jit::Blob to_blob(std::string bytes) { return std::make_shared<const std::string>(std::move(bytes)); }

/// So that an edit can name another kernel, give arguments by name, or leave out those with defaults.
jit::ModuleRequest asking_for_all(jit::ModuleRequest request, const std::set<std::string>& kernels) {
  for (const std::string& name : kernels) request.kernels.try_emplace(name);
  for (auto& [name, use] : request.kernels) use = {.needs_declaration = true, .fewest_arguments = 0};
  return request;
}

jit::PackedBuild pack_build(const std::shared_ptr<const jit::CompiledModule>& module,
                            std::vector<jit::CompiledUnit> units, const std::vector<std::string>& symbols,
                            const merge::Assembler& assembler, const jit::Target& target) {
  jit::PackedBuild build{.assembler_options = module->assembler_options};
  if (!target.interpreted) build.gpu = jit::Architecture{target.architecture};
  for (jit::CompiledUnit& unit : units) {
    const bool has_ptx = !unit.ptx_text().empty();
    // An option such as `-arch=sm_90a` ties the code to that GPU.
    if (const jit::Architecture own = has_ptx ? jit::read_ptx(unit.ptx_text()).architecture
                                              : jit::read_cubin(unit.code.bytes).architecture;
        build.gpu && own.scope > build.gpu->scope)
      build.gpu->scope = own.scope;
    build.units.push_back({unit.code.name, has_ptx ? to_blob(jit::without_folders(unit.ptx_text())) : nullptr,
                           has_ptx ? nullptr : to_blob(unit.code.bytes), unit.is_source, unit.is_relocatable,
                           std::move(unit.kernels), std::move(unit.variables), std::move(unit.unusable),
                           std::move(unit.state)});
  }
  if (target.interpreted || module->images.empty() ||
      module->images.front().format != runtime::Image::Format::cubin)
    return build;
  build.cubin = to_blob(module->images.front().bytes);
  if (module->images.size() > 1) build.ptx = to_blob(module->images.back().bytes);
  for (const std::string& text : merge::exact_ptx(module, symbols, assembler))
    build.exact_ptx.push_back(to_blob(jit::without_folders(text)));
  return build;
}

/// Only a header of the toolkit, or one that is included by its whole path, still has its folder by now.
bool has_assert_with_folder(const jit::PackedUnit& unit) {
  return unit.ptx && unit.ptx->find("__assertfail") != std::string::npos &&
         unit.ptx->find("] = {47, ") != std::string::npos;
}

}  // namespace

NeededCode::NeededCode() {
  for (const ir::Kernel& kernel : utility_kernels())
    add_generated(passes::module_request(kernel)).computes.insert(jit::describe_builtin(kernel.symbol));
}

NeededCode::Generated& NeededCode::add_generated(jit::ModuleRequest request) {
  Generated& generated = generated_[jit::source_digest(request)];
  generated.request = std::move(request);
  return generated;
}

void NeededCode::add_module(const ir::Module& module) {
  const jit::ModuleRequest& more = module.request;
  Module& needed = modules_.try_emplace({module.declaration, more.defines}, Module{more}).first->second;
  needed.request.name = module.declaration;
  for (const auto& [name, use] : more.kernels)
    needed.request.kernels[name] = use.with(needed.request.kernels[name]);
  needed.request.variables.insert(more.variables.begin(), more.variables.end());
  for (const std::string& name : module.compiled->kernel_names) {
    if (name.find('<') == std::string::npos) needed.all_kernels.insert(name);
  }
}

void NeededCode::add(const ir::Plan& plan) {
  for (const ir::Module& module : plan.modules) add_module(module);
  const std::multimap<ir::KernelId, nodes::DescribedKernel> described = nodes::describe_kernels(plan);
  for (ir::KernelId id = 0; id < plan.kernels.size(); ++id) {
    const ir::Kernel& kernel = plan.kernels[id];
    if (kernel.source.empty()) continue;
    Generated& generated = add_generated(passes::module_request(kernel));
    for (auto [use, end] = described.equal_range(id); use != end; ++use)
      generated.computes.insert(use->second.computes);
    if (!kernel.is_fused && !described.contains(id))
      generated.computes.insert(jit::describe_builtin(kernel.symbol));
    if (kernel.source.find(codegen::splittable_mark) == std::string::npos) continue;
    for (const merge::Half half : {merge::Half::publish, merge::Half::gather})
      add_generated(merge::request_half(generated.request, half));
  }
}

void NeededCode::build(EngineState& engine, const jit::Target& target, jit::PackedCode& code,
                       std::vector<std::filesystem::path>& sources) const {
  std::vector<const Module*> modules;
  std::vector<jit::ModuleRequest> requests;
  requests.reserve(modules_.size() + generated_.size());
  for (const auto& entry : modules_)
    requests.push_back(
        asking_for_all(modules.emplace_back(&entry.second)->request, entry.second.all_kernels));
  for (const auto& entry : generated_) requests.push_back(entry.second.request);

  jit::CompileCounts counts;
  Diagnostics ignored, mistakes;
  std::vector<std::vector<jit::CompiledUnit>> units, own_units;
  auto compiled = engine.compiler().compile_units(requests, target, counts, ignored, units);
  for (std::size_t k = 0; k < requests.size(); ++k) {
    if (compiled[k]) continue;
    // The names of parameters take a compile with `-G`, which not all code survives.
    if (k < modules.size()) requests[k] = modules[k]->request;
    compiled[k] =
        engine.compiler().compile_units({&requests[k], 1}, target, counts, mistakes, own_units).front();
    mistakes.throw_if_any();
    units[k] = std::move(own_units.front());
  }

  const merge::Assembler assembler = make_assembler(engine.compiler(), target);
  std::vector<jit::PackedBuild> builds(requests.size());
  parallel_for(requests.size(), [&](std::size_t k) {
    std::vector<std::string> symbols;
    for (const auto& kernel : compiled[k]->kernels) symbols.push_back(kernel.second.symbol);
    if (k >= modules.size()) symbols.push_back(requests[k].name);
    sort_unique(symbols);
    builds[k] = pack_build(compiled[k], std::move(units[k]), symbols, assembler, target);
  });

  code.modules.resize(modules.size());
  for (std::size_t k = 0; k < modules.size(); ++k) {
    jit::PackedModule& module = code.modules[k];
    const jit::ModuleRequest& request = modules[k]->request;
    if (module.builds.empty() && std::ranges::any_of(builds[k].units, has_assert_with_folder))
      engine.warn(fmt::format(
          "an `assert` of module '{}' names a header by its whole path, which the pack keeps", request.name));
    module = {request.name,
              {request.defines.begin(), request.defines.end()},
              {},
              !compiled[k]->sources.empty(),
              std::move(module.builds)};
    for (const auto& [name, use] : request.kernels) module.searched.push_back(name);
    module.builds.push_back(std::move(builds[k]));
    sources.insert(sources.end(), compiled[k]->sources.begin(), compiled[k]->sources.end());
  }
  code.kernels.resize(generated_.size());
  std::size_t at = 0;
  for (const auto& [digest, generated] : generated_) {
    jit::PackedKernel& kernel = code.kernels[at];
    kernel = {generated.request.name,
              digest,
              {generated.computes.begin(), generated.computes.end()},
              std::move(kernel.builds)};
    kernel.builds.push_back(std::move(builds[modules.size() + at++]));
  }
}

}  // namespace hotgraph::detail
