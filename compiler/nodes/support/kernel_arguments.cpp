#include "compiler/nodes/support/kernel_arguments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "compiler/nodes/support/builtin_kernels.hpp"
#include "compiler/nodes/support/confinement.hpp"
#include "compiler/nodes/support/members.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::nodes {
namespace {

using dsl::Argument;
using jit::DataType;
using jit::Parameter;
using runtime::IndirectAccess;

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

void add_pointer(NodeBuilder& builder, const Leaf& leaf, const DataType& pointee, KernelLaunch& work) {
  const dsl::ExprPtr& buffer = leaf.given->value;
  const std::uint32_t operand = builder.operand(buffer, !leaf.read_only);
  if (const auto wanted = type_wanted_instead(pointee, builder.type_of(operand))) {
    const bool takes_bytes = pointee.layout && !pointee.layout->members.empty() && size_of(*wanted) > 1;
    fail(leaf.given->position,
         fmt::format("{} cannot take '{}', which holds {}", leaf.role, buffer->text,
                     to_string(builder.type_of(operand))),
         fmt::format("it needs a buffer of {}{}", to_string(*wanted),
                     takes_bytes ? ", or of bytes (u8)" : ""));
  }
  work.pointers.push_back({operand, leaf.offset, std::max(pointee.alignment, 1U), pointee.size, leaf.role});
}

void fill_parameter(NodeBuilder& builder, const Argument& argument, const Parameter& parameter,
                    std::string role, KernelLaunch& work) {
  const auto is_buffer = [&](const dsl::ExprPtr& value) {
    return is_reference(builder.plan().values, builder.plan().resolve(builder.node().scope, value));
  };
  for (Leaf& leaf : match_parameter(argument, parameter, {std::move(role), is_buffer})) {
    leaf.offset += parameter.offset;
    if (!leaf.pointee) {
      work.scalars.push_back({builder.use(leaf.enumerator ? leaf.enumerator : leaf.given->value), leaf.offset,
                              leaf.type, leaf.role, leaf.first_bit, leaf.bits});
    } else if (leaf.given->kind != Argument::Kind::null) {
      add_pointer(builder, leaf, *leaf.pointee, work);
    }
  }
}

std::string spell(const Parameter& parameter) {
  return parameter.spelling.empty() ? fmt::format("{} bytes", parameter.size) : parameter.spelling;
}

/// Whether the bytes are a pointer, null included, and not an integer that could be an address.
bool is_pointer(const KernelLaunch& work, effects::ParameterRange range) {
  return std::ranges::none_of(work.scalars, [&](const ir::ScalarSlot& slot) {
    const bool is_word = slot.type && is_integer(*slot.type) && size_of(*slot.type) == 8;
    return range.holds(slot.offset) && (range.bytes == 8 || is_word);
  });
}

/// Whether the access can only be to an argument, or is never made since it is through null.
bool goes_to_argument(const KernelLaunch& work, const effects::Dereference& access) {
  std::size_t nulls = 0;
  for (const effects::ParameterRange range : access.summands) {
    if (!is_pointer(work, range)) continue;
    if (std::ranges::any_of(work.pointers, [&](const PointerSlot& slot) { return range.holds(slot.offset); }))
      return true;
    ++nulls;
  }
  return nulls > 0 && nulls == access.summands.size() && !access.adds_loaded_word;
}

IndirectAccess indirect_access(const KernelLaunch& work, const effects::Effects* effects) {
  if (effects == nullptr) return IndirectAccess::writes;
  IndirectAccess most = IndirectAccess::none;
  for (const effects::Dereference& access : effects->dereferences) {
    if (!goes_to_argument(work, access))
      most = std::max(most, access.writes ? IndirectAccess::writes : IndirectAccess::reads);
  }
  for (const effects::HandleUse& use : effects->handles)
    most = std::max(most, use.writes ? IndirectAccess::writes : IndirectAccess::reads);
  return most;
}

/// The buffer that a reference names, whichever stands in for it.
ir::BufferId named_buffer(const NodeBuilder& builder, const ir::Operand& operand) {
  return builder.plan().values[operand.reference.base()].buffer;
}

}  // namespace

void lower_arguments(NodeBuilder& builder, const KernelNode& launch, const jit::KernelSignature& signature,
                     KernelLaunch& work) {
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

ir::KernelId add_kernel_effects(NodeBuilder& builder, const KernelNode& launch, const KernelLaunch& work,
                                const effects::Effects* effects) {
  ConfinementProver& prover = builder.prover();
  ir::Node& node = builder.node();
  const IndirectAccess indirect = indirect_access(work, effects);
  const bool follows_pointers = indirect != IndirectAccess::none;
  node.indirect = follows_pointers && launch.lists_accesses ? IndirectAccess::listed : indirect;

  std::set<ir::BufferId> reached;
  for (const PointerSlot& slot : work.pointers) {
    ir::Operand& operand = node.operands[slot.operand];
    const bool needs_proof = !launch.confined && prover.is_slice(operand.reference);
    bool is_written = effects == nullptr;
    operand.is_opaque = effects == nullptr;
    operand.escapes = operand.is_opaque && !launch.confined;
    operand.leaves_slice = needs_proof && follows_pointers;
    for (const effects::PointerUse& use :
         effects == nullptr ? std::span<const effects::PointerUse>{} : effects->pointers) {
      if (!use.where.holds(slot.offset)) continue;
      is_written |= use.is_written;
      operand.escapes |= use.escapes;
      if (needs_proof && !operand.leaves_slice)
        operand.leaves_slice =
            !prover.stays_inside(use, work, operand.reference, size_of(builder.type_of(slot.operand)));
    }
    operand.writes_through_const = is_written && !operand.writes;
    operand.writes |= is_written;
    if (operand.escapes || (follows_pointers && !launch.confined))
      reached.insert(named_buffer(builder, operand));
  }

  for (const bool writes : {false, true}) {
    for (const dsl::ExprPtr& listed : writes ? launch.writes : launch.reads) {
      const std::uint32_t operand = builder.operand(listed, writes);
      node.operands[operand].escapes = follows_pointers;
      if (follows_pointers) reached.insert(named_buffer(builder, node.operands[operand]));
    }
  }
  return add_content_swaps(builder, reached);
}

}  // namespace hotgraph::nodes
