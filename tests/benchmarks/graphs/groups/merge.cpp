#include <fmt/core.h>

#include <random>

#include "tests/benchmarks/graphs/groups/groups.hpp"
#include "tests/benchmarks/graphs/support/chain.hpp"
#include "tests/benchmarks/graphs/support/workload.hpp"

// Many small user kernels. Their kinds and scalars follow a seeded sequence, so they form no pattern.

namespace hotgraph::bench {
namespace {

/// A step of `own_elements.cu` on the buffers whose names end in `suffix`.
void add_elementwise_step(Workload& work, std::minstd_rand& random, int n, const std::string& suffix) {
  const auto floats = [&](const char* name) { return work.buffer(name + suffix, ElementType::f32, n); };
  const auto keys = [&] { return work.buffer("keys" + suffix, ElementType::u32, n); };
  const auto add = [&](const char* kernel, auto... arguments) {
    work.steps.push_back({kernel, {n, 1}, {256, 1}, {arguments...}});
  };
  const float small = static_cast<float>(random() % 1000 + 1) / 5000;
  switch (random() % 8) {
    case 0:
      return add("affine", n, 1 + small, -small, floats("y"), floats("z"));
    case 1:
      return add("axpy", n, small, floats("x"), floats("y"));
    case 2:
      return add("leaky_relu", n, 1 - small, floats("x"));
    case 3:
      return add("blend", n, small, floats("z"), floats("x"));
    case 4:
      return add("clip", n, -2 - small, 2 + small, floats("y"));
    case 5:
      return add("add_gated", n, -small, floats("z"), floats("y"), floats("x"));
    case 6:
      return add("scramble", static_cast<unsigned>(n), static_cast<unsigned>(random()), keys());
    default:
      return add("add_noise", n, small, keys(), floats("y"));
  }
}

Workload own_elements(int steps, int n) {
  Workload work{.file = "own_elements.cu"};
  // Each launch starts from the input, so that the values do not drift.
  const std::string input = work.buffer("input", ElementType::f32, n);
  for (float scale = -2; const char* name : {"x", "y", "z"}) {
    work.steps.push_back(
        {"affine", {n, 1}, {256, 1}, {n, scale, -scale / 2, input, work.buffer(name, ElementType::f32, n)}});
    scale += 1.5F;
  }
  std::minstd_rand random;
  while (std::ssize(work.steps) < steps) add_elementwise_step(work, random, n, "");
  return work;
}

Workload independent_kernels(int steps) {
  Workload work{.file = "own_elements.cu", .is_independent = true};
  std::minstd_rand random;
  for (int k = 0; k < steps; ++k) add_elementwise_step(work, random, 256 << (k % 3), std::to_string(k));
  return work;
}

Workload one_block_kernels(int steps) {
  constexpr int side = 16, n = side * side;
  Workload work{.file = "neighbours.cu"};
  std::string from = work.buffer("a", ElementType::u32, n), to = work.buffer("b", ElementType::u32, n);
  std::minstd_rand random;
  for (int k = 0; k < steps; ++k, std::swap(from, to)) {
    const auto weight = static_cast<unsigned>(k + 1);
    const std::array<Workload::Step, 4> kinds{
        {{"cross_stencil", {side, side}, {side, side}, {side, weight, from, to}},
         {"transpose", {side, side}, {side, side}, {side, from, to}},
         {"prefix_sum", {n, 1}, {n, 1}, {n, from, to}},
         {"add_total", {n, 1}, {n, 1}, {n, weight, from, to}}}};
    work.steps.push_back(kinds.at(random() % kinds.size()));
  }
  return work;
}

Workload stencil_chain(int steps, int side) {
  Workload work{.file = "neighbours.cu", .times_first_launches = true};
  std::string from = work.buffer("a", ElementType::f32, side * side);
  std::string to = work.buffer("b", ElementType::f32, side * side);
  for (int k = 0; k < steps; ++k, std::swap(from, to))
    work.steps.push_back({"diffuse", {side, side}, {16, 16}, {side, 0.2F, from, to}});
  return work;
}

void measure_workload(Session& session, std::string measure, const Workload& workload, double most) {
  const std::vector<Timing> times = race_workload(session, workload);
  if (session.has_gpu)
    session.table.add(slowdown(std::move(measure), times[0], times[1], most, std::span{times}.subspan(2)));
}

void measure_stencils(Session& session) {
  for (const int side : session.sizes({64, 256, 512, 1024}, 20)) {
    const std::vector<Timing> times = race_workload(session, stencil_chain(session.size(100, 4), side));
    if (!session.has_gpu) continue;
    Row row = slowdown(fmt::format("100 stencil kernels on {0} × {0} elements", grouped(side)), times[0],
                       times[1], {}, std::span{times}.subspan(2));
    // The margin is for noise: where nothing can be merged, the two do the same.
    row.target = "≤ 1.02 × before `optimize()`";
    row.met = times[0].seconds <= 1.02 * times[2].seconds;
    session.table.add(row);
  }
}

void measure_merged_set(Session& session) {
  const ChainShape shape{session.size(1000, 4), session.size(1000, 4)};
  std::vector chains{hotgraph_chain(session, shape)};
  if (session.has_gpu) chains.push_back(hand_chain("setters", shape));
  chains.push_back(hotgraph_chain(session, shape, /*no_optimize=*/true));
  const std::vector<Timing> times =
      race(session.size(9, 1), contenders(chains, Action::set, session.size(10, 2)));
  if (!session.has_gpu) return;
  session.table.add(within(5e-6,
                           slowdown("Set a param that 1,000 merged kernels use", times[0], times[1], {},
                                    std::span{times}.subspan(2)),
                           times[0]));
}

}  // namespace

void measure_merging(Session& session) {
  const int steps = session.size(100, 40);
  for (const int n : session.sizes({256, 1 << 16, 1 << 20}, 300)) {
    measure_workload(session, fmt::format("100 elementwise kernels of 8 kinds, {} elements", grouped(n)),
                     own_elements(steps, n), n < 1 << 20 ? 0.2 : 0.36);
  }
  measure_workload(session, "100 independent kernels of 8 kinds, 256 to 1,024 elements",
                   independent_kernels(steps), 0.12);
  measure_workload(session, "100 dependent one-block kernels: stencil, transpose, scan, reduction",
                   one_block_kernels(steps), 0.55);
  measure_stencils(session);
  measure_merged_set(session);
}

}  // namespace hotgraph::bench
