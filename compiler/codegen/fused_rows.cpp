#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "compiler/codegen/axis_launch.hpp"
#include "compiler/codegen/fusion_writer.hpp"
#include "compiler/codegen/statement_writer.hpp"

// The fused kernel over rows. `held3` is a thread's part of the row of array 3, or the one value that the
// array has for that row, which every thread of the team computes alike.

namespace hotgraph::codegen {
namespace {

class RowWriter : FusionWriter {
 public:
  explicit RowWriter(const FusionRequest& request)
      : FusionWriter(request), is_defined_(request.arrays.size()) {
    call_.grid = FusedCall::Grid::of_rows;
    call_.first_reduce = static_cast<std::uint32_t>(
        std::ranges::find(request.parts, FusedPart::Kind::reduce, &FusedPart::kind) - request.parts.begin());
  }

  FusedKernel write() && {
    for (std::size_t part = 0; part < request_.parts.size(); ++part) {
      KernelWriter kernel{fmt::format("s{}_", part)};
      const std::string definitions = write_statement(part, kernel);
      definitions_ += take_parameters(part, kernel, Input::Kind::length) + definitions;
      note_arguments(part);
    }
    // Every thread reads a row's values at the start, and one writes them at the end, with a barrier in
    // between: this one, or for a team of several warps that of a reduction.
    return finish(fmt::format("{}{}{}{}  __syncwarp();\n  if (!row.leads()) return;\n{}", definitions_, row_,
                              value_loads_, steps_, value_stores_),
                  axis_threads);
  }

 private:
  /// An operand of the statement that is being written.
  struct Use {
    std::uint32_t array{};
    bool is_one_value{};
    std::string offset{};
  };

  /// Tells the host which of the part's arguments decide whether the lean kernel serves.
  void note_arguments(std::size_t part) {
    const FusedPart& source = request_.parts[part];
    for (const auto [argument, k] : call_.sources[part]) {
      const Input& input = source.inputs[k];
      if (input.kind == Input::Kind::outputs) call_.rows_argument = argument;
      const bool is_between_rows = input.kind == Input::Kind::group_stride && input.axis > 0 &&
                                   source.layout.walks.at(input.term).in_row == Walk::InRow::contiguous;
      if (is_between_rows && (source.kind == FusedPart::Kind::map || input.term != dsl::no_term))
        call_.alignments.emplace_back(argument, row_lanes);
    }
  }

  /// Returns whether the array is new.
  bool define(const Use& use) {
    if (is_defined_[use.array]) return false;
    if (!use.is_one_value) {
      call_.alignments.emplace_back(FusedCall::count_argument + 1 + use.array,
                                    std::min(pack_bytes, row_lanes * size_of(request_.arrays[use.array])));
    }
    return is_defined_[use.array] = true;
  }

  [[nodiscard]] Use use_of(std::size_t part, const StatementWriter& statement, dsl::TermId term,
                           std::string_view parameter) const {
    const FusedPart& source = request_.parts[part];
    const std::uint32_t array = array_of(part, statement.kernel, parameter);
    if (source.is_per_row || (source.kind == FusedPart::Kind::reduce && term == dsl::no_term))
      return {array, true, statement.offset(term, "row.number")};
    return {array, statement.is_constant_in_row(term), statement.row_offset(term, "row.number", "count")};
  }

  void load(const Use& use) {
    if (!define(use)) return;
    if (use.is_one_value) {
      value_loads_ += fmt::format("  auto held{0} = Singly::load(array{0} + {1}, {2}row.exists).at[0];\n",
                                  use.array, use.offset, if_stored(use.array));
    } else {
      steps_ += fmt::format("  auto held{0} = row.load(array{0} + {1}, {2}true);\n", use.array, use.offset,
                            if_stored(use.array));
    }
  }

  void assign(std::size_t part, const Use& use, std::string_view type, std::string_view value) {
    const std::uint32_t array = use.array;
    if (define(use))
      steps_ +=
          fmt::format("  {} held{}{{}};\n", use.is_one_value ? type : fmt::format("Held<{}>", type), array);
    steps_ +=
        fmt::format(fmt::runtime(use.is_one_value ? "  if (row.exists) held{0} = {1};\n  forget(held{0});\n"
                                                  : "  held{0} = {1};\n"),
                    array, value);
    if (users_[array].writers >> part != 1) return;
    if (use.is_one_value) {
      value_stores_ +=
          fmt::format("  if ({2}true) array{0}[{1}] = held{0};\n", array, use.offset, if_stored(array));
    } else {
      steps_ += fmt::format("  if ({2}true) row.store(array{0} + {1}, held{0});\n", array, use.offset,
                            if_stored(array));
    }
  }

  /// Returns the statement's definitions.
  std::string write_statement(std::size_t part, KernelWriter& kernel) {
    const FusedPart& source = request_.parts[part];
    StatementWriter statement{kernel, source.target, source.value, source.layout, /*has_divider=*/true};
    const std::string compute = kernel.local("compute");
    std::string sources;
    for (const auto& read : statement.expression.sources()) {
      const Use use = use_of(part, statement, read.term, read.parameter);
      load(use);
      sources += fmt::format(", held{}", use.array);
    }
    std::string definitions;
    std::string value;
    const bool is_careful = kernel.may_fault() || statement.expression.reads_memory();
    if (source.kind == FusedPart::Kind::reduce) {
      ReduceWriter reduce{statement, source.operation};
      if (part == call_.first_reduce) {
        const std::string rows = kernel.parameter({.kind = Input::Kind::outputs}, "i64");
        const std::string length = kernel.parameter({.kind = Input::Kind::length}, "i64");
        row_ = fmt::format("  const HeldRow<{}> row{{{}, {}, {}}};\n", request_.is_lean, rows, length,
                           kernel.parameter({.kind = Input::Kind::team_bits}, "i64"));
      }
      const std::string sums = kernel.local("sums");
      steps_ += fmt::format("  row.combine<{}, {}>({}, {}{});\n", part, is_careful, sums, compute, sources);
      value = fmt::format("[&](auto total) {{ return {}; }}({}.total)",
                          reduce.result("count", "total.index() - row.first"), sums);
      definitions = reduce.define();
    } else {
      value = source.is_per_row ? fmt::format("{}(row.number{})", compute, sources)
                                : fmt::format("row.map<{}, {}>(divider, {}{})", statement.type, is_careful,
                                              compute, sources);
      definitions = statement.define_map();
    }
    assign(part, use_of(part, statement, dsl::no_term, statement.target), statement.type, value);
    steps_ += settle(kernel);
    return definitions;
  }

  std::vector<bool> is_defined_;  ///< By array.

  // The kernel's text, from top to bottom.
  std::string definitions_ = "  [[maybe_unused]] Divider divider;\n";
  std::string row_;
  std::string value_loads_;
  std::string steps_;
  std::string value_stores_;
};

}  // namespace

FusedKernel generate_fused_rows(const FusionRequest& request) { return RowWriter{request}.write(); }

}  // namespace hotgraph::codegen
