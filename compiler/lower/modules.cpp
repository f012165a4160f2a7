#include "compiler/lower/modules.hpp"

#include <fmt/core.h>

#include <cmath>
#include <unordered_map>

#include "compiler/lower/c_layout.hpp"
#include "compiler/lower/members.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::lower {
namespace {

std::string as_source(Value value) {
  if (value.is_float() && std::isnan(value.as_float())) return "(__builtin_nan(\"\"))";
  if (value.is_float() && std::isinf(value.as_float()))
    return value.as_float() > 0 ? "(__builtin_huge_val())" : "(-__builtin_huge_val())";
  return to_string(value) + (value.is_large() ? "ULL" : "");
}

std::vector<Leaf> match_variable(const dsl::Argument& value, const jit::Variable& variable,
                                 const Destination& destination) {
  const jit::DataType type = variable.type.value_or(jit::DataType{});
  if (type.kind != jit::DataType::Kind::record)
    return match_elements(value, type, variable.size, destination);
  if (!type.layout) return lay_out_as_c(value, {.size = variable.size}, destination);
  if (type.layout->size == variable.size || type.layout->size == 0)
    return match_members(value, *type.layout, destination);
  // It was declared as an array of unknown length.
  return match_members(value,
                       {.kind = jit::TypeLayout::Kind::array,
                        .size = variable.size,
                        .count = variable.size / type.layout->size,
                        .members = {{.type = type.layout}}},
                       destination);
}

ConstantLayout lower_constant(const plan::Module& module, std::size_t index,
                              const jit::CompiledModule& compiled) {
  const dsl::Module::Constant& constant = module.source->constants[index];
  const dsl::Name& name = constant.symbol;
  const auto found = compiled.variables.find(name.text);
  if (found == compiled.variables.end()) {
    fail(name.position,
         fmt::format("module '{}' has no __constant__, __device__ or __managed__ variable '{}'", module.name,
                     name.text));
  }
  const jit::Variable& variable = found->second;
  std::unordered_map<const dsl::Expr*, const plan::Formula*> formulas;
  for (const plan::Formula& formula : module.constants[index]) formulas[formula.expr] = &formula;

  ConstantLayout layout{variable.symbol, variable.size};
  for (Leaf& leaf : match_variable(constant.value, variable, {fmt::format("constant '{}'", name.text)})) {
    if (leaf.pointee) continue;  // Null.
    layout.slots.push_back({*formulas.at(&leaf.given->value), leaf.offset, leaf.type, std::move(leaf.role),
                            leaf.first_bit, leaf.bits});
  }
  return layout;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> evaluate_defines(const plan::Plan& plan,
                                                                  const plan::Module& module) {
  std::vector<std::pair<std::string, std::string>> defines;
  defines.reserve(module.defines.size());
  for (std::size_t k = 0; k < module.defines.size(); ++k) {
    defines.emplace_back(module.source->defines[k].first.text,
                         as_source(plan.cells.evaluate(module.defines[k])));
  }
  return defines;
}

jit::ModuleRequest module_request(const plan::Plan& plan, const plan::Module& module) {
  const dsl::Module& source = *module.source;
  jit::ModuleRequest request{.name = module.name,
                             .position = source.name.position,
                             .directory = module.directory,
                             .defines = evaluate_defines(plan, module),
                             .options = source.options,
                             .lto = source.lto,
                             .kernels = {module.kernels.begin(), module.kernels.end()}};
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
    request.variables.push_back(constant.symbol.text);
  return request;
}

jit::ModuleRequest module_request(const plan::Kernel& kernel) {
  // With `fmad`, which products of the maths functions are contracted would depend on the code around them.
  // Without `default-device`, NVRTC takes a generic lambda for host code.
  return {.name = kernel.symbol,
          .units = {{.source = kernel.source}},
          .options = {"--fmad=false", "-default-device"}};
}

std::vector<ConstantLayout> lower_constants(const plan::Module& module, const jit::CompiledModule& compiled) {
  std::vector<ConstantLayout> layouts;
  Diagnostics mistakes;
  for (std::size_t k = 0; k < module.constants.size(); ++k)
    mistakes.attempt([&] { layouts.push_back(lower_constant(module, k, compiled)); });
  mistakes.throw_if_any();
  return layouts;
}

}  // namespace hotgraph::lower
