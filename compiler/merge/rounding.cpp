#include "compiler/merge/rounding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "compiler/merge/ptx_text.hpp"
#include "runtime/ptx/operation.hpp"

namespace hotgraph::merge {
namespace {

using ptx::Operation;

bool has_modifier(const Operation& operation, std::string_view modifier) {
  return std::ranges::count(operation.modifiers, modifier) > 0;
}

/// Whether it is floating-point arithmetic that leaves its rounding open.
bool is_loose(const Operation& operation, std::initializer_list<std::string_view> opcodes) {
  if (std::ranges::count(opcodes, operation.opcode) == 0 || operation.modifiers.empty()) return false;
  const std::optional<ptx::Type> type = ptx::parse_type(operation.modifiers.back());
  const auto is_named = [&](std::string_view rounding) { return has_modifier(operation, rounding); };
  return type && (ptx::float_types | ptx::half_types).has(*type) &&
         std::ranges::none_of(std::array{"rn", "rz", "rm", "rp"}, is_named);
}

void for_each_name(const ptx::Operand& operand, const std::function<void(std::string_view)>& visit) {
  if (operand.kind == ptx::Operand::Kind::name) visit(operand.name);
  for (const ptx::Operand& item : operand.items) for_each_name(item, visit);
}

/// The operands of a plain instruction with three, as they are written.
std::array<std::string_view, 3> split_operands(std::string_view statement, const Operation& operation) {
  const std::size_t first = statement.find(',');
  const std::size_t second = statement.find(',', first + 1);
  return {operation.operands[0].name, statement.substr(first + 1, second - first - 1),
          statement.substr(second + 1)};
}

class RoutineRounding {
 public:
  explicit RoutineRounding(const ptx::Routine& routine) : routine_(routine) {
    for (const ptx::Statement& statement : routine.statements)
      code_.push_back(ptx::parse_operation(statement.text));
    for (std::size_t at = 0; at < code_.size(); ++at) {
      for (std::size_t k = 0; k < code_[at].operands.size(); ++k) {
        const bool is_result = k == 0 && code_[at].operands[k].kind != ptx::Operand::Kind::address;
        for_each_name(code_[at].operands[k],
                      [&](std::string_view name) { (is_result ? writers_ : readers_)[name].push_back(at); });
      }
    }
  }

  /// Whether it has a product and another operation that could take it in. The assembler sees through moves,
  /// conversions and local memory, and ends some approximate functions with a product too.
  [[nodiscard]] bool leaves_a_choice() const {
    const auto products = std::ranges::count_if(code_, [](const Operation& operation) {
      return is_loose(operation, {"mul"}) || has_modifier(operation, "approx") ||
             has_modifier(operation, "full");
    });
    const auto is_sum = [](const Operation& operation) { return is_loose(operation, {"add", "sub"}); };
    return products > 1 || (products == 1 && std::ranges::any_of(code_, is_sum));
  }

  void pin(bool contracts, TextEdits& edits) {
    for (std::size_t at = 0; at < code_.size(); ++at) {
      const Operation& operation = code_[at];
      if (!is_loose(operation, {"add", "sub", "mul"})) continue;
      const std::optional<std::size_t> side = contracts ? side_to_contract(operation) : std::nullopt;
      if (side) {
        edits.replace(routine_.statements[at].text, write_fma(at, *side));
      } else {
        edits.replace(operation.opcode, std::string{operation.opcode} + ".rn");
      }
    }
  }

 private:
  /// ptxas contracts a product that only sums use, and of two such the first.
  [[nodiscard]] std::optional<std::size_t> side_to_contract(const Operation& sum) {
    if (sum.opcode == "mul" || sum.guard) return std::nullopt;
    for (const std::size_t side : {1, 2}) {
      const std::string_view name = sum.operands.at(side).name;
      if (writers_[name].size() != 1) continue;
      const Operation& product = code_[writers_[name].front()];
      const auto is_sum = [&](std::size_t at) { return is_loose(code_[at], {"add", "sub"}); };
      if (is_loose(product, {"mul"}) && !product.guard && !has_modifier(product, "sat") &&
          std::ranges::all_of(readers_[name], is_sum))
        return side;
    }
    return std::nullopt;
  }

  /// With no closing semicolon, since that of the sum stays.
  [[nodiscard]] std::string write_fma(std::size_t at, std::size_t side) {
    const Operation& sum = code_[at];
    const std::size_t source = writers_[sum.operands[side].name].front();
    const auto summands = split_operands(routine_.statements[at].text, sum);
    const auto factors = split_operands(routine_.statements[source].text, code_[source]);
    std::array inputs{std::string{factors[1]}, std::string{factors[2]}, std::string{summands[3 - side]}};
    std::string text;
    if (sum.opcode == "sub") {
      std::string& negated = inputs[side == 1 ? 2 : 0];
      text = fmt::format(".reg .{0} %hg_negated{1}; neg.{0} %hg_negated{1}, {2}; ", sum.modifiers.back(), at,
                         negated);
      negated = fmt::format("%hg_negated{}", at);
    }
    text += "fma.rn";
    for (const std::string_view modifier : sum.modifiers) text.append(".").append(modifier);
    return text + fmt::format(" {}, {}, {}, {}", summands[0], inputs[0], inputs[1], inputs[2]);
  }

  const ptx::Routine& routine_;
  std::vector<Operation> code_;
  std::map<std::string_view, std::vector<std::size_t>> writers_;
  std::map<std::string_view, std::vector<std::size_t>> readers_;
};

}  // namespace

PinnedRounding pin_rounding(const ptx::TranslationUnit& unit, bool contracts) {
  TextEdits edits{unit.text};
  bool has_choice = false;
  for (const ptx::Routine& routine : unit.routines) {
    RoutineRounding rounding{routine};
    has_choice = rounding.leaves_a_choice() || has_choice;
    rounding.pin(contracts, edits);
  }
  // A function may be inlined, which brings its arithmetic and its caller's together.
  const auto is_function = [](const ptx::Routine& routine) {
    return !routine.is_kernel && routine.body_offset != 0;
  };
  return {edits.result(), contracts && (has_choice || std::ranges::any_of(unit.routines, is_function))};
}

}  // namespace hotgraph::merge
