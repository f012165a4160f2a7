#include <fmt/core.h>

#include "runtime/cpu/ptx/instructions/lanes.hpp"
#include "runtime/cpu/ptx/instructions/memory_operands.hpp"
#include "runtime/cpu/ptx/instructions/runtime_calls.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"
#include "runtime/cpu/ptx/machine/block.hpp"
#include "runtime/cpu/ptx/machine/source_map.hpp"

namespace hotgraph::ptx {
namespace {

/// Visits each value that `row` holds in `lanes`, with the lanes that hold it.
template <class T, class Visit>
void for_each_distinct(const T* row, Mask lanes, Visit visit) {
  while (lanes != 0) {
    const T value = row[first_lane(lanes)];
    Mask same = 0;
    for_each_lane(lanes, [&](unsigned lane) { same |= static_cast<Mask>(row[lane] == value) << lane; });
    lanes &= ~same;
    visit(value, same);
  }
}

void decode_bra(Decoder& d) {
  d.take("uni");
  const Handler handler = [](Warp& warp, const Instruction& instruction, Mask lanes) {
    warp.branch(lanes, instruction.immediate);
  };
  Instruction& branch = d.emit(handler, {}, {});
  branch.flow = Flow::branch;
  branch.immediate = d.builder().label(d.scope(), d.operand(0).name);
}

void branch_by_table(Warp& warp, const Instruction& instruction, Mask lanes) {
  const std::vector<u64>& targets = warp.frame().function->jump_tables[instruction.immediate];
  for_each_distinct(warp.row<u32>(instruction.slots[0]), lanes, [&](u32 index, Mask same) {
    if (index >= targets.size()) {
      throw Fault{first_lane(same),
                  fmt::format("branches to entry {} of a table of {}", index, targets.size())};
    }
    warp.branch(same, targets[index]);
  });
}

void decode_brx(Decoder& d) {
  d.take_one({"idx"});
  d.take("uni");
  auto& tables = d.builder().function().jump_tables;
  Instruction& branch = d.emit(branch_by_table, {}, {d.source(0, Type::u32)});
  branch.flow = Flow::table;
  branch.immediate = tables.size();
  tables.push_back(d.builder().branch_targets(d.scope(), d.operand(1).name));
}

void call(Warp& warp, const Instruction& instruction, Mask lanes) {
  const std::vector<const Function*>& functions = warp.block().launch().code.functions;
  const Signature& signature = warp.frame().function->calls[instruction.immediate];
  for_each_distinct(warp.row<u64>(instruction.slots[0]), lanes, [&](u64 address, Mask same) {
    const u64 index = (address - function_window) / function_spacing;
    const Function* const callee =
        address % function_spacing == 0 && index < functions.size() ? functions[index] : nullptr;
    if (callee == nullptr || !callee->signature.matches(signature)) {
      throw Fault{first_lane(same),
                  fmt::format("calls {:#x}, which is no function that takes these arguments", address)};
    }
    warp.call(same, instruction, *callee);
  });
}

/// The arguments and results of one call. Those in registers or written as numbers pass through scratch
/// memory.
class CallSite {
 public:
  explicit CallSite(Decoder& decoder) : d_(decoder) {
    std::size_t next = 0;
    const auto list = [&]() -> std::span<const Operand> {
      if (next == d_.operand_count() || d_.operand(next).kind != Operand::Kind::list) return {};
      return d_.operand(next++).items;
    };
    results_ = list();
    target_ = &d_.operand(next++);
    arguments_ = list();
    // A prototype adds nothing: the callee is checked when it is called.
    if (next < d_.operand_count()) static_cast<void>(d_.operand(next));
  }

  [[nodiscard]] const Operand& target() const { return *target_; }

  /// Returns the index of the call's signature. `callee` gives the types of numbers, when it is known.
  std::size_t pass_arguments(const Routine* callee) {
    for (const Operand& result : results_)
      signature_.results.push_back(place(result, d_.declared_type(result)));
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      const Operand& argument = arguments_[i];
      const bool typed_by_callee =
          argument.kind == Operand::Kind::number && callee != nullptr && i < callee->parameters.size();
      const Type type = typed_by_callee ? callee->parameters[i].type : d_.declared_type(argument);
      signature_.parameters.push_back(place(argument, type));
      if (!in_frame(argument)) store_in_frame(d_, argument, type, signature_.parameters.back());
    }
    d_.builder().function().calls.push_back(signature_);
    return d_.builder().function().calls.size() - 1;
  }

  void receive_results() {
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (!in_frame(results_[i]))
        load_from_frame(d_, results_[i], d_.declared_type(results_[i]), signature_.results[i]);
    }
  }

  [[nodiscard]] const Signature& signature() const { return signature_; }

 private:
  std::optional<Extent> in_frame(const Operand& operand) {
    const Resolved meaning = d_.meaning(operand);
    const auto* const variable = std::get_if<FrameVariable>(&meaning);
    if (variable == nullptr) return std::nullopt;
    if (variable->space != Space::local) throw PtxError{"a kernel's parameter cannot be passed on directly"};
    return variable->extent;
  }

  Extent place(const Operand& operand, Type type) {
    const std::optional<Extent> extent = in_frame(operand);
    return extent ? *extent : d_.builder().call_scratch(scratch_used_++, type);
  }

  Decoder& d_;
  std::span<const Operand> results_;
  std::span<const Operand> arguments_;
  const Operand* target_{};
  Signature signature_;
  std::size_t scratch_used_ = 0;
};

void decode_call(Decoder& d) {
  d.take("uni");
  CallSite site{d};
  Translation& translation = d.builder().translation();
  const Resolved target = d.meaning(site.target());
  const Symbol* const symbol =
      std::holds_alternative<const Symbol*>(target) ? std::get<const Symbol*>(target) : nullptr;
  const Routine* const callee = symbol != nullptr ? symbol->routine : nullptr;
  const std::size_t index = site.pass_arguments(callee);
  if (target.index() == 0) {
    d.emit(runtime_call(site.target().name, site.signature()), {}, {}).immediate = index;
    return site.receive_results();
  }
  if (symbol == nullptr) {
    translation.indirect_calls.push_back(index);
  } else if (callee == nullptr || callee->is_kernel ||
             !lay_out_signature(*callee).matches(site.signature())) {
    throw PtxError{
        fmt::format("'{}' is no function that takes these arguments", readable_name(symbol->name).id)};
  } else {
    translation.callees.insert(symbol);
  }
  d.emit(call, {}, {d.source(site.target(), Type::u64)}).immediate = index;
  site.receive_results();
}

void decode_ret(Decoder& d) {
  d.take("uni");
  const Function& function = d.builder().function();
  for (std::size_t i = 0; i < function.routine->results.size(); ++i) {
    const Declaration& result = function.routine->results[i];
    if (result.space == Space::reg)
      store_in_frame(d, {.name = result.name}, result.type, function.signature.results[i]);
  }
  d.emit([](Warp& warp, const Instruction&, Mask lanes) { warp.return_to_caller(lanes); }, {}, {}).flow =
      Flow::leave;
}

void decode_exit(Decoder& d) {
  d.emit([](Warp& warp, const Instruction&, Mask lanes) { warp.exit(lanes); }, {}, {}).flow = Flow::leave;
}

void trap(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  const Launch& launch = warp.block().launch();
  const bool may_lack_workspace = launch.code.uses_grid_workspace && !launch.op.cooperative;
  throw Fault{first_lane(lanes),
              may_lack_workspace ? "traps, as a grid sync does when the launch is not cooperative" : "traps"};
}

void decode_trap(Decoder& d) { d.emit(trap, {}, {}).flow = Flow::leave; }

constexpr auto control_table = std::to_array<Opcode>({
    {"bra", untyped, decode_bra},
    {"brx", untyped, decode_brx},
    {"call", untyped, decode_call},
    {"ret", untyped, decode_ret},
    {"exit", untyped, decode_exit},
    {"trap", untyped, decode_trap},
});

}  // namespace

std::span<const Opcode> control_opcodes() { return control_table; }

}  // namespace hotgraph::ptx
