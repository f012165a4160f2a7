#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/passes/compilation.hpp"
#include "compiler/passes/optimization.hpp"

namespace hotgraph::passes {

// The passes on the plan. They report the pipeline's mistakes to `Compilation::diagnostics` and go on, so
// that one run finds them all; `bind` throws them.

/// Evaluates params, lets and shapes, and expands child graphs and `for` nodes. Control flow stays as
/// written.
void expand(Compilation& compilation);
/// Has a short `repeat` run several iterations in each round of its CUDA `while` node.
void unroll(Compilation& compilation);
/// Turns `if`, `switch`, `repeat` and `while` into decision kernels, conditional nodes and copies of their
/// bodies.
void lower_control_flow(Compilation& compilation);
/// Gets the code of each module, with the signatures and effects of its kernels.
void compile_modules(Compilation& compilation);
/// Checks each leaf's types against that code, and gives it its operands and its work.
void lower_leaves(Compilation& compilation);
/// Finds the edges that make a launch give the result of running the nodes top to bottom.
void find_dependencies(Compilation& compilation);
/// Gives each node its ops: those of the live graph if that has the structure and the edges, or else new
/// ones.
void schedule(Compilation& compilation);
/// Finds neighbouring generated kernels that one kernel can stand in for, and writes it.
void fuse(Compilation& compilation);
/// Decides which scratch buffers are stored, which share memory and which are cleared. In a new graph, it
/// adds the edges for that.
void place_scratch(Compilation& compilation);
/// Gets the code of the kernels that the passes so far have written.
void compile_generated(Compilation& compilation);
/// Evaluates every node into ops with pointers and sizes.
void bind(Compilation& compilation);

// The passes on the ops of a new graph.

/// Puts each fused kernel in the first op of its fusion, disables the others, and chains them.
void apply_fusions(Compilation& compilation);
/// With `Compilation::instrumentation`, puts a timestamp kernel on either side of each op.
void add_timestamps(Compilation& compilation);
/// Changes the edges so that nothing runs beside a conditional node, and none passes over one.
void serialize_conditionals(runtime::OpGraph& ops);
/// Adds edges so that no graph is wider than a GPU can use.
void cap_width(runtime::OpGraph& ops);
/// Marks the kernels that may start before those ahead of them have ended.
void add_programmatic_edges(runtime::OpGraph& ops);

// The passes that make an optimized executable of a bound graph.

/// Leaves out the disabled ops, and inlines child graphs.
void prune(Optimization& optimization);
/// Gives kernels one launch where that is proved safe, and is faster.
void merge_kernels(Optimization& optimization);
/// Leaves the end of a reduction to the generated kernel that follows it.
void split_reductions(Optimization& optimization);
/// Has a `while` node of a few small kernels run several iterations in each round.
void unroll_while(Optimization& optimization);
/// Has a kernel of few blocks and some length let the next one be launched while it runs.
void release_early(Optimization& optimization);

/// The names of the passes, in order.
[[nodiscard]] std::vector<std::string> pass_names();

/// Runs the passes that are left, up to the one named `last`, or all. Returns false when a pass needs code
/// that `Compilation::code` lacks; once that is compiled, another call goes on from there.
[[nodiscard]] bool run_passes(Compilation& compilation, std::string_view last = {});

[[nodiscard]] bool is_optimizing_pass(std::string_view name);
/// Runs the optimizing passes up to the one named `last`, or all.
void run_passes(Optimization& optimization, std::string_view last = {});
/// Runs the passes that need nothing but ops.
void run_op_passes(runtime::OpGraph& ops);

/// The IR as the latest pass left it. It is verified first.
[[nodiscard]] std::string print(const Compilation& compilation);

}  // namespace hotgraph::passes
