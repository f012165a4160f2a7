#include "compiler/codegen/statements.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/codegen/statement_writer.hpp"

namespace hotgraph::codegen {
namespace {

constexpr std::int64_t warp_threads = 32;
constexpr std::int64_t most_map_blocks = 1 << 20;
/// A longer expression is bound by arithmetic, so copying it for each lane would only slow its compilation.
constexpr std::size_t most_unrolled_terms = 1024;

/// How many elements of every source, and of `also`, fit a pack.
std::size_t lanes_of(const StatementWriter& statement, ElementType also) {
  std::size_t widest = size_of(also);
  for (const auto& source : statement.expression.sources()) widest = std::max(widest, size_of(source.type));
  return pack_bytes / widest;
}

bool is_worth_unrolling(const TypedExpr& value, std::size_t copies) {
  return copies * value.expr->terms.size() <= most_unrolled_terms;
}

std::string loop_arguments(const StatementWriter& statement) {
  std::string list = statement.count + ", compute";
  for (const auto& source : statement.expression.sources()) list += ", " + source.parameter;
  return list;
}

std::int64_t divide_up(std::int64_t count, std::int64_t unit) {
  return count / unit + (count % unit > 0 ? 1 : 0);
}

/// Whole warps, and no more of them than there is work for.
std::uint32_t block_threads(std::int64_t wanted, std::int64_t most) {
  return static_cast<std::uint32_t>(divide_up(std::clamp<std::int64_t>(wanted, 1, most), warp_threads) *
                                    warp_threads);
}

}  // namespace

GeneratedKernel generate_map(ElementType target, const TypedExpr& value) {
  KernelWriter kernel;
  const StatementWriter map{kernel, target, value};
  const std::size_t lanes = lanes_of(map, target);
  std::string body =
      map.define_map() + fmt::format("  map<{}>({}, {});\n", is_worth_unrolling(value, lanes) ? lanes : 1,
                                     map.target, loop_arguments(map));
  return std::move(kernel).finish("map", std::move(body), 0);
}

LaunchShape map_launch(ElementType target, std::int64_t count) {
  const std::int64_t packs = divide_up(count, static_cast<std::int64_t>(pack_bytes / size_of(target)));
  return {static_cast<std::uint32_t>(std::min(divide_up(packs, usual_threads), most_map_blocks)),
          block_threads(packs, usual_threads)};
}

GeneratedKernel generate_reduce(ElementType target, Reduction operation, const TypedExpr& value) {
  KernelWriter kernel;
  StatementWriter statement{kernel, target, value};
  ReduceWriter reduce{statement, operation};
  std::size_t lanes = reduce.run_length();
  if (lanes == 0) lanes = std::max<std::size_t>(8, lanes_of(statement, ElementType::u8));

  std::string body = "  release_followers();\n" + reduce.define();
  body += fmt::format("  combine_runs<{}, {}>(sums, {});\n", lanes, is_worth_unrolling(value, lanes),
                      loop_arguments(statement));
  body += fmt::format("  if (combine_grid(sums, {})) {{\n{}  }}\n", reduce.scratch(), reduce.finish());
  if (!kernel.may_fault()) body += splittable_mark;
  GeneratedKernel result =
      std::move(kernel).finish("reduce", std::move(body), reduce.scratch_bytes(), most_threads);
  result.run_length = reduce.run_length();
  return result;
}

LaunchShape reduce_launch(std::int64_t count) {
  const std::int64_t quads = divide_up(count, 4);
  // One block needs no atomic or fence.
  if (quads <= most_threads / 2) return {1, block_threads(quads, most_threads)};
  // Small blocks, as long as one warp can gather their totals. The smallest shares until there is a block for
  // about each multiprocessor, and then four times as large.
  const std::uint32_t threads = block_threads(divide_up(quads, warp_threads), usual_threads);
  const std::int64_t blocks = divide_up(quads, threads);
  return {static_cast<std::uint32_t>(
              std::min({blocks, std::max<std::int64_t>(blocks / 4, 128), most_reduce_blocks})),
          threads};
}

}  // namespace hotgraph::codegen
