#include "compiler/passes/compile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "compiler/jit/packed_code.hpp"
#include "compiler/nodes/kernel.hpp"
#include "compiler/nodes/support/kernel_descriptions.hpp"
#include "compiler/passes/passes.hpp"

namespace hotgraph::passes {
namespace {

std::string as_source(Value value) {
  // NVRTC has no `__builtin_nan` or `__builtin_huge_val`, and takes `0.0 / 0.0` to equal itself.
  if (value.is_float() && !std::isfinite(value.as_float()))
    return fmt::format("(__builtin_bit_cast(double, {:#x}ULL))",
                       std::bit_cast<std::uint64_t>(value.as_float()));
  return to_string(value) + (value.is_large() ? "ULL" : "");
}

std::vector<std::pair<std::string, std::string>> evaluate_defines(const ir::Plan& plan,
                                                                  const ir::Module& module) {
  std::vector<std::pair<std::string, std::string>> defines;
  defines.reserve(module.defines.size());
  for (std::size_t k = 0; k < module.defines.size(); ++k) {
    defines.emplace_back(module.source->defines[k].first.text,
                         as_source(plan.values.evaluate(module.defines[k])));
  }
  return defines;
}

bool names_enumerator(const dsl::Argument& value) {
  return value.is_word() || std::ranges::any_of(value.items, names_enumerator);
}

/// For two requests that come from one document.
bool asks_the_same(const jit::ModuleRequest& a, const jit::ModuleRequest& b) {
  return a.name == b.name && a.defines == b.defines && a.kernels == b.kernels && a.variables == b.variables;
}

// Names stay looked up, so that swapping between two kernels compiles once. Each template instance adds to
// every later compilation and may not suit other defines, so only the latest stay.
std::set<std::string> with_earlier_names(const ir::Plan& plan, const ir::Module& module,
                                         const ir::Module& old) {
  std::set<std::string> names = module.named;
  const bool has_same_defines = old.request.defines == evaluate_defines(plan, module);
  const bool needs_no_compiling =
      has_same_defines &&
      std::ranges::all_of(names, [&](const std::string& name) { return old.request.kernels.contains(name); });
  for (const auto& [name, use] : old.request.kernels) {
    const bool may_instantiate = name.find_first_of("<(") != std::string::npos;
    if (needs_no_compiling || !may_instantiate || (has_same_defines && old.named.contains(name)))
      names.insert(name);
  }
  return names;
}

jit::ModuleRequest make_request(const ir::Plan& plan, const ir::Module& module) {
  const dsl::Module& source = *module.source;
  jit::ModuleRequest request{.name = module.name,
                             .position = source.name.position,
                             .directory = module.directory,
                             .defines = evaluate_defines(plan, module),
                             .options = source.options,
                             .lto = source.lto,
                             .pack = plan.pack,
                             .declaration = module.declaration};
  if (source.source) {
    const dsl::Tree& text = *source.source;
    const bool keeps_lines =
        text.style == dsl::Tree::Style::literal ||
        (text.style != dsl::Tree::Style::folded && text.text.find('\n') == std::string::npos);
    request.units.push_back({.source = text.text, .position = text.position, .keeps_lines = keeps_lines});
  }
  for (const dsl::FilePath& file : source.files)
    request.units.push_back({.file = file.path, .position = file.position});
  for (const dsl::FilePath& folder : source.include_dirs) request.include_dirs.push_back(folder.path);
  for (const dsl::Module::Constant& constant : source.constants)
    request.variables[constant.symbol.text].needs_enumerators |= names_enumerator(constant.value);
  for (const std::string& name : module.variables) request.variables.try_emplace(name);
  return request;
}

/// The module of the live graph that comes from the same declaration, unless its files are to be read again.
const ir::Module* find_reusable(const Compilation& compilation, const ir::Module& module) {
  const ir::Plan* previous = compilation.previous;
  if (previous == nullptr || compilation.rereads_sources) return nullptr;
  const auto found = previous->module_ids.find(module.name);
  const ir::Module* old = found == previous->module_ids.end() ? nullptr : &previous->modules[found->second];
  return old != nullptr && old->source == module.source ? old : nullptr;
}

/// Has the plan expanded again if a buffer takes its type from other code than `expand` has seen. That may
/// bring more nodes, and so ask for more kernels, until nothing changes.
void give_types_to_buffers(Compilation& compilation) {
  bool is_new = false;
  for (const ir::Module& module : compilation.plan.modules) {
    if (module.gives_types && module.compiled)
      is_new |= std::exchange(compilation.options.code[module.name], module.compiled) != module.compiled;
  }
  if (is_new) return compilation.start_again();
  for (const ir::Module& module : compilation.plan.modules) {
    if (module.compiled || !module.gives_types || !compilation.diagnostics.empty()) continue;
    compilation.diagnostics.add(
        module.source->name.position,
        fmt::format(
            "the 'defines' of module '{}' need the size of a buffer, whose type may come from that module",
            module.name),
        "if it comes from another, give the buffer a `module`");
  }
}

}  // namespace

std::optional<CodeStore::Modules> CodeStore::find(std::vector<jit::ModuleRequest> requests,
                                                  Diagnostics& diagnostics) {
  if (requests.empty()) return Modules{};
  for (const Batch& batch : batches_) {
    if (!std::ranges::equal(batch.requests, requests, asks_the_same)) continue;
    diagnostics.attempt([&] { batch.mistakes.throw_if_any(); });
    return batch.modules;
  }
  lacking_ = std::move(requests);
  return std::nullopt;
}

void CodeStore::compile_lacking(const Compiler& compiler) {
  Batch batch{std::exchange(lacking_, {})};
  batch.modules = compiler(batch.requests, batch.mistakes);
  batches_.push_back(std::move(batch));
}

void compile_modules(Compilation& compilation) {
  ir::Plan& plan = compilation.plan;
  std::vector<std::map<std::string, jit::KernelUse>> uses(plan.modules.size());
  for (const ir::Node& node : plan.nodes) {
    const auto* launch = node.source->as<nodes::KernelNode>();
    if (launch == nullptr) continue;
    for (const ir::ModuleId id : launch->searched_modules(plan, node)) {
      plan.modules[id].named.insert(launch->kernel.text);
      jit::KernelUse& use = uses[id][launch->kernel.text];
      use = use.with(launch->use());
    }
  }
  std::vector<jit::ModuleRequest> requests;
  std::vector<ir::Module*> requesters;
  for (ir::Module& module : plan.modules) {
    compilation.diagnostics.attempt([&] {
      const ir::Module* old = find_reusable(compilation, module);
      module.request = make_request(plan, module);
      for (const std::string& name : old != nullptr ? with_earlier_names(plan, module, *old) : module.named) {
        const bool is_old = old != nullptr && old->request.kernels.contains(name);
        module.request.kernels[name] = uses[plan.module_ids.at(module.name)][name].with(
            is_old ? old->request.kernels.at(name) : jit::KernelUse{});
      }
      if (old != nullptr && asks_the_same(old->request, module.request)) {
        module.compiled = old->compiled;
      } else {
        requests.push_back(module.request);
        requesters.push_back(&module);
      }
    });
  }
  const auto results = compilation.code.find(std::move(requests), compilation.diagnostics);
  for (std::size_t k = 0; results && k < results->size(); ++k) requesters[k]->compiled = (*results)[k];
  if (results) give_types_to_buffers(compilation);
}

void compile_generated(Compilation& compilation) {
  const ir::Plan* previous = compilation.previous;
  for (ir::Kernel& kernel : compilation.plan.kernels) {
    if (previous == nullptr || kernel.source.empty()) continue;
    const auto known = previous->kernel_ids.find({ir::none, kernel.symbol});
    if (known != previous->kernel_ids.end()) kernel.compiled = previous->kernels[known->second].compiled;
  }
  find_generated_code(compilation.plan, 0, compilation.skips_fused_code, compilation.code,
                      compilation.diagnostics);
}

void find_generated_code(ir::Plan& plan, std::size_t first, bool skips_fused, CodeStore& code,
                         Diagnostics& diagnostics) {
  std::vector<jit::ModuleRequest> requests;
  std::vector<ir::Kernel*> requesters;
  std::multimap<ir::KernelId, nodes::DescribedKernel> described;
  if (plan.pack && first < plan.kernels.size()) described = nodes::describe_kernels(plan);
  for (auto id = static_cast<ir::KernelId>(first); id < plan.kernels.size(); ++id) {
    ir::Kernel& kernel = plan.kernels[id];
    if (kernel.source.empty() || kernel.compiled || (kernel.is_fused && skips_fused)) continue;
    requests.push_back(module_request(kernel, plan.pack));
    if (const auto use = described.find(id); use != described.end()) {
      requests.back().computes = use->second.computes;
      requests.back().position = use->second.position;
    }
    requesters.push_back(&kernel);
  }
  const auto results = code.find(std::move(requests), diagnostics);
  for (std::size_t k = 0; results && k < results->size(); ++k) requesters[k]->compiled = (*results)[k];
}

jit::ModuleRequest module_request(const ir::Kernel& kernel, std::shared_ptr<const jit::PackedCode> pack) {
  // With `fmad`, which products of the maths functions are contracted would depend on the code around them.
  // Without `default-device`, NVRTC takes a generic lambda for host code.
  return {.name = kernel.symbol,
          .units = {{.source = kernel.source, .prelude = kernel.prelude}},
          .directory = "/",  // A relative one would put the working directory into the cache's key.
          .options = {"--fmad=false", "-default-device"},
          .pack = std::move(pack)};
}

const std::string& linker_name(const ir::Kernel& kernel) {
  if (!kernel.compiled) return kernel.symbol;
  const auto packed = kernel.compiled->kernels.find(kernel.symbol);
  return packed == kernel.compiled->kernels.end() ? kernel.symbol : packed->second.symbol;
}

bool defines_hold(const ir::Plan& plan) {
  return std::ranges::all_of(plan.modules, [&](const ir::Module& module) {
    return module.request.defines == evaluate_defines(plan, module);
  });
}

std::vector<std::filesystem::path> module_sources(const ir::Plan& plan) {
  std::vector<std::filesystem::path> files;
  for (const ir::Module& module : plan.modules) {
    if (plan.pack && std::ranges::count(plan.pack->modules, module.declaration, &jit::PackedModule::name) > 0)
      continue;
    if (module.compiled)
      files.insert(files.end(), module.compiled->sources.begin(), module.compiled->sources.end());
    for (const jit::UnitRequest& unit : module.request.units) {
      if (!unit.file.empty()) files.push_back(unit.file);
    }
  }
  return files;
}

}  // namespace hotgraph::passes
