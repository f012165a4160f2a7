#include "compiler/jit/packed_code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "compiler/jit/assembler.hpp"
#include "compiler/jit/binary/readers.hpp"
#include "compiler/jit/cache/digest.hpp"
#include "compiler/jit/dependent_launch.hpp"
#include "compiler/jit/link/link.hpp"
#include "compiler/jit/text.hpp"
#include "compiler/jit/toolchain.hpp"

namespace hotgraph::jit {
namespace {

bool has_machine_code_for(const PackedBuild& build, const Target& target) {
  // With no driver, this is a check, for which any GPU will do.
  return build.cubin && build.gpu &&
         (target.driver_version == 0 || build.gpu->cubin_runs_on(target.architecture));
}

bool runs_on(const PackedBuild& build, const Target& target) {
  if (target.interpreted || !build.gpu) return target.interpreted && !build.gpu;
  const auto has_ptx = [](const PackedUnit& unit) { return unit.ptx != nullptr; };
  return target.driver_version == 0 || build.gpu->cubin_runs_on(target.architecture) ||
         (build.gpu->ptx_runs_on(target.architecture) && std::ranges::all_of(build.units, has_ptx));
}

const PackedBuild& choose_build(const PackedCode& pack, const std::vector<PackedBuild>& builds,
                                const Target& target) {
  const auto merit = [&](const PackedBuild& build) {
    const int number = build.gpu ? build.gpu->number : 0;
    return std::tuple{runs_on(build, target), number == target.architecture,
                      has_machine_code_for(build, target), number};
  };
  const auto best = std::ranges::max_element(builds, {}, merit);
  if (best == builds.end() || !runs_on(*best, target)) {
    std::vector<std::string> names;
    names.reserve(builds.size());
    for (const PackedBuild& build : builds) names.push_back(build.gpu ? "sm_" + build.gpu->text() : "cpu");
    InputError error{fmt::format(
        "'{}' has no code for {}, only for {}", pack.file,
        target.interpreted ? "the CPU backend" : fmt::format("this GPU (sm_{})", target.architecture),
        join(names, ", "))};
    if (!target.interpreted) error.add_note(fmt::format("pack it with --arch sm_{}", target.architecture));
    throw InputError{error};
  }
  if (target.driver_version > 0 && target.driver_version / 1000 < pack.cuda_major) {
    throw InputError(
        fmt::format("'{}' was compiled with CUDA {}, and the driver is that of CUDA {}: update it, or pack "
                    "with that toolkit",
                    pack.file, pack.cuda_major, target.driver_version / 1000));
  }
  return *best;
}

template <class Map, class Requested>
Map only_named(Map entries, const Requested& names) {
  std::erase_if(entries, [&](const auto& entry) { return !names.contains(entry.first); });
  return entries;
}

CompiledUnit unpack_unit(const PackedUnit& packed, const ModuleRequest& request) {
  const std::string& bytes = packed.ptx ? *packed.ptx : *packed.cubin;
  return {.position = request.position,
          .code = {packed.ptx ? Code::Format::ptx : Code::Format::cubin, packed.name, bytes},
          .is_relocatable = packed.is_relocatable,
          .symbols = (packed.ptx ? read_ptx(bytes) : read_cubin(bytes)).symbols,
          .kernels = only_named(packed.kernels, request.kernels),
          .variables = only_named(packed.variables, request.variables),
          .unusable = only_named(packed.unusable, request.kernels),
          .state = packed.state,
          .is_source = packed.is_source,
          .fingerprint = Digest{}.add(bytes).add(fmt::format("{}", packed.is_relocatable)).finish()};
}

/// For the CPU backend, and for a GPU that the pack has no cubin for. A merge is proved with the assembler
/// that `KernelCompiler::assemble` takes, so the units must go through the same one.
void load_from_ptx(std::vector<CompiledUnit> units, const PackedBuild& build, const Target& target,
                   Toolchain& toolchain, CompiledModule& module) {
  module.assembler_options = build.assembler_options;
  const Program like{.options = build.assembler_options,
                     .architecture = target.architecture,
                     .architecture_suffix = std::string{build.gpu.value_or(Architecture{}).suffix()}};
  for (CompiledUnit& unit : units) {
    if (!unit.is_source) continue;
    if (target.interpreted || !toolchain.has_nvrtc()) {
      module.ptx.push_back(unit.code.bytes);
    } else if (std::optional<std::string> cubin = assemble_ptx(unit.code.bytes, like, toolchain)) {
      module.ptx.push_back(std::exchange(unit.code.bytes, std::move(*cubin)));
      unit.code.format = Code::Format::cubin;
    }
  }
  const bool is_linked = needs_link(units, target);
  module.images = to_images(units);
  if (!is_linked) return;
  module.images =
      target.driver_link ? std::vector{target.driver_link(module.images)} : std::vector<runtime::Image>{};
}

std::shared_ptr<CompiledModule> unpack_build(const std::vector<PackedBuild>& builds,
                                             const ModuleRequest& request, const Target& target,
                                             Toolchain& toolchain) {
  const PackedBuild& build = choose_build(*request.pack, builds, target);
  try {
    std::vector<CompiledUnit> units;
    units.reserve(build.units.size());
    for (const PackedUnit& unit : build.units) units.push_back(unpack_unit(unit, request));
    auto module = std::make_shared<CompiledModule>(combine_units(units, toolchain.cache()));
    // The units' PTX does not show how it was assembled or linked.
    Digest digest;
    digest.add(module->fingerprint).add(build.ptx ? *build.ptx : std::string{});
    for (const std::string& option : build.assembler_options) digest.add(option);
    module->fingerprint = digest.finish();
    if (has_machine_code_for(build, target)) {
      module->images = {
          {runtime::Image::Format::cubin, fmt::format("module '{}'", request.name), *build.cubin}};
      for (const Blob& text : build.exact_ptx) module->ptx.push_back(*text);
      list_programmatic_kernels(*module, target);
    } else if (build.ptx) {
      module->images = {{runtime::Image::Format::ptx, fmt::format("module '{}'", request.name), *build.ptx}};
    } else {
      load_from_ptx(std::move(units), build, target, toolchain, *module);
    }
    return module;
  } catch (const InputError& error) {
    fail(request.position, fmt::format("cannot use the code of '{}' in '{}': {}", request.name,
                                       request.pack->file, error.message()));
  }
}

std::string spell_defines(const std::map<std::string, std::string>& defines) {
  std::vector<std::string> each;
  each.reserve(defines.size());
  for (const auto& [name, value] : defines) each.push_back(fmt::format("{}={}", name, value));
  return join(each, " ");
}

std::string why_not_compiled(bool needs_files) {
  return needs_files ? "a pack has no source files to compile it from"
                     : "compiling it needs NVRTC, which was not found";
}

[[noreturn]] void refuse_defines(const ModuleRequest& request,
                                 const std::map<std::string, std::string>& defines, bool needs_files) {
  constexpr std::size_t most_listed = 8;
  std::vector<std::string> packed;
  for (const PackedModule& module : request.pack->modules) {
    if (module.name == request.declaration && packed.size() <= most_listed)
      packed.push_back(packed.size() == most_listed ? "..." : spell_defines(module.defines));
  }
  if (packed.empty()) {
    fail(request.position, fmt::format("module '{}' is not in the pack", request.name),
         "`hotgraph pack --over` adds the values of a param with which nodes use it");
  }
  fail(request.position,
       fmt::format("module '{}' was not packed with {}, and {}", request.name, spell_defines(defines),
                   why_not_compiled(needs_files)),
       fmt::format("the pack has {}; `hotgraph pack --over` adds other values", join(packed, ", ")));
}

/// What a generated kernel is for.
std::string spell_work(const ModuleRequest& request) {
  const KernelDescription& computes = request.computes;
  if (computes.contains("value 0 expression"))
    return fmt::format("a launch that takes '{}' from the device and has these arguments",
                       computes.at("value 0 expression"));
  if (!computes.contains("expression")) return fmt::format("'{}'", request.name);
  return fmt::format("'{}' with these {}", computes.at("expression"),
                     computes.contains("step") ? "types and loop keys" : "types and shapes");
}

std::shared_ptr<const CompiledModule> unpack_users_module(const ModuleRequest& request, bool needs_files,
                                                          const Target& target, Toolchain& toolchain) {
  const std::map<std::string, std::string> defines{request.defines.begin(), request.defines.end()};
  const auto packed = std::ranges::find_if(request.pack->modules, [&](const PackedModule& module) {
    return module.name == request.declaration && module.defines == defines;
  });
  const bool can_compile = !needs_files && toolchain.has_nvrtc();
  if (packed == request.pack->modules.end()) {
    if (!can_compile) refuse_defines(request, defines, needs_files);
    return nullptr;
  }
  const std::shared_ptr<CompiledModule> module = unpack_build(packed->builds, request, target, toolchain);
  for (const auto& [name, use] : request.kernels) {
    // Every kernel that is not a template was searched for.
    if (name.find_first_of("<(") == nowhere || std::ranges::count(packed->searched, name) > 0) continue;
    if (can_compile) return nullptr;
    module->unusable[name] = "it is not in the pack, and " + why_not_compiled(needs_files);
  }
  return module;
}

}  // namespace

const PackedKernel* PackedCode::find_kernel(const ModuleRequest& request) const {
  auto found = std::ranges::find(kernels, source_digest(request), &PackedKernel::source_digest);
  if (found == kernels.end()) {
    const KernelDescription wanted =
        request.computes.empty() ? describe_builtin(request.name) : request.computes;
    found = std::ranges::find_if(
        kernels, [&](const PackedKernel& kernel) { return std::ranges::count(kernel.computes, wanted) > 0; });
  }
  return found == kernels.end() ? nullptr : &*found;
}

std::string source_digest(const ModuleRequest& request) {
  Digest digest;
  for (const UnitRequest& unit : request.units) digest.add(unit.prelude).add(unit.source);
  return digest.add(join(request.options, "\n")).finish();
}

KernelDescription describe_builtin(const std::string& symbol) {
  return {{"kind", "builtin"}, {"name", symbol}};
}

std::shared_ptr<const CompiledModule> unpack_module(const ModuleRequest& request, const Target& target,
                                                    Toolchain& toolchain) {
  const PackedCode& pack = *request.pack;
  const auto is_namesake = [&](const PackedModule& module) { return module.name == request.declaration; };
  // A module that was added in code has no position. No path of a packed one is ever opened.
  if (std::ranges::any_of(pack.modules, is_namesake) || (request.computes.empty() && request.position.file)) {
    const auto is_inline = [&](const PackedModule& module) {
      return is_namesake(module) && !module.needs_files;
    };
    const auto names_file = [](const UnitRequest& unit) { return !unit.file.empty(); };
    const bool needs_files =
        std::ranges::none_of(pack.modules, is_inline) || std::ranges::any_of(request.units, names_file);
    return unpack_users_module(request, needs_files, target, toolchain);
  }
  if (const PackedKernel* kernel = pack.find_kernel(request)) {
    const std::shared_ptr<CompiledModule> module = unpack_build(kernel->builds, request, target, toolchain);
    module->kernels[request.name].symbol = kernel->symbol;
    return module;
  }
  if (toolchain.has_nvrtc()) return nullptr;
  fail(request.position,
       fmt::format("the pack has no kernel for {}, and {}", spell_work(request), why_not_compiled(false)),
       "make the change in the pipeline and pack it again; `hotgraph pack --over` adds other values of a "
       "param");
}

}  // namespace hotgraph::jit
