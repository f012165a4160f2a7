#include "compiler/lower/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/lower/c_layout.hpp"
#include "compiler/lower/members.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::lower {
namespace {

using dsl::Argument;
using jit::DataType;
using jit::Parameter;

std::vector<Leaf> match_parameter(const Argument& argument, const Parameter& parameter,
                                  const Destination& destination) {
  const DataType& type = parameter.type;
  if (parameter.kind == Parameter::Kind::pointer) {
    if (argument.tag)
      fail(argument.position, destination.role + " is a pointer, so it needs a buffer or null");
    return match_members(
        argument, {.kind = jit::TypeLayout::Kind::pointer, .pointee = type, .read_only = parameter.read_only},
        destination);
  }
  if (type.layout) return match_members(argument, *type.layout, destination);
  if (type.kind == DataType::Kind::record) return lay_out_as_c(argument, type, destination);
  return match_members(argument, layout_of_numbers(type), destination);
}

void add_pointer(NodeBuilder& builder, const Leaf& leaf, const DataType& pointee, plan::KernelWork& work) {
  const dsl::Expr& buffer = leaf.given->value;
  const std::uint32_t operand = builder.operand(buffer, !leaf.read_only);
  if (const auto wanted = type_wanted_instead(pointee, builder.type_of(operand))) {
    const bool takes_bytes = pointee.layout && !pointee.layout->members.empty() && size_of(*wanted) > 1;
    fail(leaf.given->position,
         fmt::format("{} cannot take '{}', which holds {}", leaf.role, buffer.text,
                     to_string(builder.type_of(operand))),
         fmt::format("it needs a buffer of {}{}", to_string(*wanted),
                     takes_bytes ? ", or of bytes (u8)" : ""));
  }
  work.pointers.push_back({operand, leaf.offset, std::max(pointee.alignment, 1U), pointee.size, leaf.role});
}

void fill_parameter(NodeBuilder& builder, const Argument& argument, const Parameter& parameter,
                    std::string role, plan::KernelWork& work) {
  const auto is_buffer = [&](const dsl::Expr& value) {
    return is_reference(builder.plan().cells, builder.plan().resolve(builder.node().scope, value));
  };
  for (Leaf& leaf : match_parameter(argument, parameter, {std::move(role), is_buffer})) {
    leaf.offset += parameter.offset;
    if (!leaf.pointee) {
      work.scalars.push_back(
          {builder.use(leaf.given->value), leaf.offset, leaf.type, leaf.role, leaf.first_bit, leaf.bits});
    } else if (leaf.given->kind != Argument::Kind::null) {
      add_pointer(builder, leaf, *leaf.pointee, work);
    }
  }
}

std::string spell(const Parameter& parameter) {
  return parameter.spelling.empty() ? fmt::format("{} bytes", parameter.size) : parameter.spelling;
}

}  // namespace

void lower_arguments(NodeBuilder& builder, const dsl::KernelNode& launch,
                     const jit::KernelSignature& signature, plan::KernelWork& work) {
  const std::vector<Parameter>& parameters = signature.parameters;
  if (launch.args.size() != parameters.size()) {
    std::string spelled;
    for (const Parameter& parameter : parameters) spelled += (spelled.empty() ? "" : ", ") + spell(parameter);
    fail(launch.args.empty() ? launch.kernel.position : launch.args_position,
         fmt::format("kernel '{}' takes {} argument{}, but node '{}' gives {}", launch.kernel.text,
                     parameters.size(), parameters.size() == 1 ? "" : "s", builder.node().path,
                     launch.args.size()),
         fmt::format("its signature is {}({})", launch.kernel.text, spelled));
  }
  Diagnostics mistakes;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    std::string role =
        fmt::format("argument {} of '{}' ({})", k + 1, launch.kernel.text, spell(parameters[k]));
    mistakes.attempt([&] { fill_parameter(builder, launch.args[k], parameters[k], std::move(role), work); });
  }
  mistakes.throw_if_any();
}

}  // namespace hotgraph::lower
