#include "compiler/codegen/fused_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "compiler/codegen/decision_writer.hpp"
#include "compiler/codegen/fusion_writer.hpp"
#include "compiler/codegen/statement_writer.hpp"

namespace hotgraph::codegen {
namespace {

using Kind = FusedPart::Kind;
using Grid = FusedCall::Grid;

bool may_fault(const FusedPart& part) {
  return std::ranges::count(part.inputs, Input::Kind::fault, &Input::kind) > 0;
}

std::string if_on(std::size_t part, std::string_view code) {
  return code.empty() ? std::string{} : fmt::format("  if (on & {:#x}u) {{\n{}  }}\n", 1U << part, code);
}

class FusedWriter : FusionWriter {
 public:
  explicit FusedWriter(const FusionRequest& request) : FusionWriter(request) {
    const std::span<const FusedPart> statements = std::span{request.parts}.first(request.tail_start);
    // Statements run side by side, so where two may fault, the last block reports for them in their order.
    holds_faults_ =
        std::ranges::any_of(statements, may_fault) && std::ranges::count_if(request.parts, may_fault) > 1;
    reduces_ = std::ranges::count(statements, Kind::reduce, &FusedPart::kind) > 0;
    if (statements.empty()) {
      call_.grid = Grid::one_thread;
    } else if (reduces_ || holds_faults_ || request.tail_waits) {
      call_.grid = Grid::of_reduce;
    } else {
      call_.grid = statements.size() < request.parts.size() ? Grid::of_map_and_tail : Grid::of_map;
    }
    if (!request.arrays.empty())
      call_.widest = std::ranges::max(request.arrays, {}, [](ElementType type) { return size_of(type); });
    call_.scratch_bytes += statements.size() * sizeof(Fault);
    for (const std::uint32_t array : request.optional_arrays) {
      if (is_late(array)) call_.lean_mask |= optional_bit(array) | std::uint64_t{1} << first_writer(array);
    }
  }

  FusedKernel write() && {
    for (std::size_t part = 0; part < request_.parts.size(); ++part) {
      KernelWriter kernel{fmt::format("s{}_", part)};
      const std::string definitions =
          part < request_.tail_start ? write_statement(part, kernel) : write_tail(part, kernel);
      definitions_ += take_parameters(part, kernel, Input::Kind::count) + definitions;
    }
    return finish("  const u32 on = mask;\n" + definitions_ + body(),
                  call_.grid == Grid::of_reduce ? most_threads : usual_threads);
  }

 private:
  [[nodiscard]] bool is_late(std::size_t array) const {
    return std::ranges::count(request_.late_arrays, array) > 0;
  }

  [[nodiscard]] std::size_t first_writer(std::size_t array) const {
    return std::countr_zero(users_[array].writers);
  }

  [[nodiscard]] bool stays_in_registers(std::size_t array) const {
    return request_.is_lean && is_late(array) && optional_bit(array) != 0;
  }

  /// Defines the elements of a late array, just before its first writer. They matter only if that is
  /// disabled.
  [[nodiscard]] std::string define_late(std::size_t array) const {
    if (!stays_in_registers(array)) return load(array);
    // Here it is enabled, so any value will do, and that of one of its sources usually costs no instruction.
    for (const std::uint32_t source : request_.parts[first_writer(array)].arrays) {
      if (source != FusedPart::no_array && source != array &&
          request_.arrays[source] == request_.arrays[array])
        return fmt::format("  auto elements{} = elements{};\n", array, source);
    }
    return fmt::format("  auto elements{0} = Way::load(array{0}, false);\n", array);
  }

  [[nodiscard]] std::string load(std::size_t array) const {
    return fmt::format(
        "  auto elements{0} = Way::load(array{0} + k, {1}reads_first(on, {2:#x}u, {3:#x}u));\n", array,
        if_stored(array), users_[array].readers, users_[array].writers);
  }

  /// Returns the statement's definitions.
  std::string write_statement(std::size_t part, KernelWriter& kernel) {
    const FusedPart& source = request_.parts[part];
    StatementWriter statement{kernel, source.target, source.value, source.layout};
    std::string arguments = kernel.local("compute") + ", k";
    for (const auto& read : statement.expression.sources())
      arguments += fmt::format(", elements{}", array_of(part, kernel, read.parameter));

    std::string report = settle(kernel);
    if (holds_faults_ && !report.empty()) {
      const std::string held = fmt::format("&shared->held[{}]", part);
      report = fmt::format("    failure.settle({}, 0);\n", held);
      tail_ += if_on(part, fmt::format("    pass_on({}, {});\n", held, kernel.fault_arguments()));
    }
    if (source.kind == Kind::map) {
      const std::uint32_t array = array_of(part, kernel, statement.target);
      if (is_late(array) && first_writer(array) == part) visit_ += define_late(array);
      visit_ += if_on(part, fmt::format("    assign<Way>(elements{}, {});\n{}", array, arguments, report));
      if (users_[array].writers >> part == 1 && !stays_in_registers(array)) {
        visit_ += fmt::format("  if ({1}on & {2:#x}u) Way::store(array{0} + k, elements{0});\n", array,
                              if_stored(array), users_[array].writers);
      }
      return statement.define_map();
    }
    ReduceWriter reduce{statement, source.operation};
    const std::string sums = kernel.local("sums");
    visit_ += if_on(part, fmt::format("    {}.take<Way::lanes>({});\n{}", sums, arguments, report));
    end_run_ += fmt::format("    {}.end_run();\n", sums);
    publish_ += if_on(part, fmt::format("    {}.publish({});\n", sums, reduce.scratch()));
    gather_ += if_on(part, fmt::format("    {}.gather({});\n", sums, reduce.scratch()));
    const std::string finish = reduce.finish();
    tail_ += if_on(part, finish + settle(kernel));
    return reduce.define();
  }

  std::string write_tail(std::size_t part, KernelWriter& kernel) {
    const std::string code = tail_code(request_.parts[part], kernel);
    tail_ += if_on(part, code + settle(kernel));
    return {};
  }

  static std::string tail_code(const FusedPart& part, KernelWriter& kernel) {
    if (part.kind == Kind::branch) return write_branch(kernel, part.value);
    if (part.kind == Kind::choice) return write_choice(kernel, part.value);
    if (part.kind == Kind::loop_step)
      return write_loop_step(kernel, part.step, part.value.expr == nullptr ? nullptr : &part.value);
    const Layout flat;
    const StatementWriter map{kernel, part.target, part.value, flat};
    std::string arguments = "0";
    for (const auto& read : map.expression.sources()) arguments += ", *" + read.parameter;
    return map.define_map() +
           fmt::format("    *{} = {}({});\n", map.target, kernel.local("compute"), arguments);
  }

  [[nodiscard]] std::string loop() const {
    std::string loads;
    std::string arrays;
    for (std::size_t k = 0; k < users_.size(); ++k) {
      if (!is_late(k)) loads += load(k);
      if (!stays_in_registers(k)) arrays += fmt::format("{}array{}", arrays.empty() ? "" : ", ", k);
    }
    return fmt::format(
        "  const auto visit = [&](i64 k, auto way) __attribute__((always_inline)) {{\n"
        "  using Way = decltype(way);\n{0}{1}  }};\n"
        "  for_each_run<{2}, {3}>(count, are_aligned<{2}>({4}), visit, [&] {{\n{5}  }});\n",
        loads, visit_, request_.lanes, reduces_, arrays, end_run_);
  }

  [[nodiscard]] std::string body() const {
    if (call_.grid == Grid::one_thread) return tail_;
    if (call_.grid == Grid::of_map) return loop();
    if (call_.grid == Grid::of_map_and_tail)
      return fmt::format("  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) {{\n{}  }}\n{}", tail_,
                         loop());
    const std::vector<FusedPart>& parts = request_.parts;
    const bool can_be_split = request_.tail_start == parts.size() &&
                              std::ranges::count(parts, Kind::reduce, &FusedPart::kind) == 1 &&
                              std::ranges::none_of(parts, may_fault);
    return std::string{can_be_split ? splittable_mark : ""} +
           fmt::format(
               "{}{}  if (!is_last_block(&shared->finished_blocks)) return;\n{}  if (threadIdx.x != 0) "
               "return;\n{}",
               loop(), publish_, gather_, tail_);
  }

  bool holds_faults_{};
  bool reduces_{};

  // The kernel's text, from top to bottom.
  std::string definitions_;
  std::string visit_;
  std::string end_run_;
  std::string publish_;
  std::string gather_;
  std::string tail_;
};

}  // namespace

LaunchShape FusedCall::launch(std::int64_t count) const {
  if (grid == Grid::one_thread) return {1, 1};
  if (grid == Grid::of_reduce) return reduce_launch(count);
  LaunchShape shape = map_launch(widest, count);
  // The tail gets a block of its own, so that it holds up no elements.
  if (grid == Grid::of_map_and_tail) ++shape.blocks;
  return shape;
}

FusedKernel generate_fused(const FusionRequest& request) {
  return request.is_over_rows ? generate_fused_rows(request) : FusedWriter{request}.write();
}

}  // namespace hotgraph::codegen
