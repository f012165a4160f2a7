#include <fmt/core.h>

#include <cmath>

#include "tests/benchmarks/graphs/groups/groups.hpp"
#include "tests/benchmarks/graphs/support/by_hand.hpp"

// The conjugate-gradient example as it stands, beside the same solve by hand.

namespace hotgraph::bench {
namespace {

constexpr double tolerance = 1e-8;

/// Against the exact solution, with the example's own bound on the error.
void verify_solution(const std::vector<double>& x, int n) {
  require(std::ssize(x) == long{n} * n, "the solution has the wrong size");
  for (int i = 0; i < n * n; ++i) {
    const int row = i / n;
    const double s = (i % n + 1.0) / (n + 1), t = (row + 1.0) / (n + 1);
    const double exact = (s - s * s * s) * (t - t * t);
    if (!(std::abs(x[i] - exact) <= tolerance * n / 9 + 1e-10))
      require(false, fmt::format("unknown {} is {}, not {}", i, x[i], exact));
  }
}

enum class Style : std::uint8_t { streams, graph, fused_graph };

class HandSolver {
 public:
  HandSolver(int n, Style style) : n_(n) {
    const ByHand::Current current{hand_};
    if (style == Style::streams) {
      goes_on_ = static_cast<unsigned*>(hand_.allocate_pinned(sizeof(unsigned)));
      prepare({}, false);
      return;
    }
    CUgraph graph = hand_.create_graph();
    const CUgraphConditionalHandle handle = hand_.create_handle(graph);
    prepare({handle, true}, style == Style::fused_graph);
    CUgraphNode last = hand_.add_chain(graph, setup_).back();
    hand_.add_chain(hand_.add_while(graph, handle, {&last, 1}), iteration_);
    exec_ = hand_.instantiate(graph);
  }

  double solve() {
    const ByHand::Current current{hand_};
    return seconds_of([&] {
      if (exec_ != nullptr) {
        hand_.launch(exec_);
        return hand_.sync();
      }
      hand_.enqueue(setup_);
      do {
        hand_.enqueue(iteration_);
        hand_.copy(cuda::device_pointer(goes_on_), state_, sizeof(unsigned));
      } while (*goes_on_ != 0);
    });
  }

  void verify() const {
    const ByHand::Current current{hand_};
    verify_solution(hand_.download<double>(x_, std::size_t{1} * n_ * n_), n_);
  }

 private:
  /// As in `solver.cu`.
  struct Loop {
    CUgraphConditionalHandle handle;
    bool has_handle;
  };

  void prepare(Loop loop, bool is_fused) {
    const auto kernel =
        hand_.load("solver.cu", {"assemble", "source", "spmv", "start", "find_alpha", "add_alpha",
                                 "find_beta", "next_direction", "step_and_find_beta"});
    const int rows = n_ * n_;
    const double h = 1.0 / (n_ + 1);
    const auto vector = [&] { return hand_.allocate(rows * sizeof(double)); };
    const CUdeviceptr starts = hand_.allocate((rows + 1) * sizeof(int)),
                      columns = hand_.allocate(sizeof(int) * 5 * rows),
                      values = hand_.allocate(sizeof(double) * 5 * rows);
    const CUdeviceptr b = vector(), r = vector(), p = vector(), q = vector();
    x_ = vector();
    state_ = hand_.allocate(64 << 10);
    const unsigned all = blocks_for(rows);
    const unsigned few = std::min(all, 8U * hand_.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));

    setup_.emplace_back(kernel.at("assemble"), all, n_, h, starts, columns, values);
    setup_.emplace_back(kernel.at("source"), blocks_for(n_), n_, h, 1.0, b).params.gridDimY = n_;
    setup_.emplace_back(kernel.at("start"), few, rows, tolerance, 6 * n_, b, x_, r, p, state_, loop);

    iteration_.emplace_back(kernel.at("spmv"), all, rows, starts, columns, values, p, q);
    iteration_.emplace_back(kernel.at("find_alpha"), few, rows, p, q, state_);
    if (is_fused) {
      iteration_.emplace_back(kernel.at("step_and_find_beta"), few, rows, p, q, x_, r, state_, loop);
    } else {
      iteration_.emplace_back(kernel.at("add_alpha"), few, rows, 1.0, p, x_, state_);
      iteration_.emplace_back(kernel.at("add_alpha"), few, rows, -1.0, q, r, state_);
      iteration_.emplace_back(kernel.at("find_beta"), few, rows, r, state_, loop);
    }
    iteration_.emplace_back(kernel.at("next_direction"), few, rows, r, p, state_);
  }

  int n_;
  ByHand hand_;
  CUdeviceptr x_{};
  CUdeviceptr state_{};
  unsigned* goes_on_{};
  std::vector<Launch> setup_;
  std::vector<Launch> iteration_;
  CUgraphExec exec_{};
};

Contender by_hand(std::string name, int n, Style style) {
  const auto solver = std::make_shared<HandSolver>(n, style);
  return {std::move(name), [solver] { return solver->solve(); }, [solver] { solver->verify(); }};
}

}  // namespace

void measure_solver(Session& session) {
  const Pipeline pipeline =
      Pipeline::load(HOTGRAPH_SOURCE_DIR "/examples/conjugate_gradient/conjugate_gradient.yaml");
  for (const int n : session.sizes({64, 256, 1024}, 6)) {
    const auto ours = [&](std::string name, bool no_optimize) {
      const auto graph = std::make_shared<Graph>(session.instantiate(
          pipeline, {.params = {{"n", n}, {"tol", tolerance}}, .no_optimize = no_optimize}));
      const auto solve = [graph] {
        graph->launch();
        graph->sync();
      };
      return Contender{std::move(name), [solve] { return seconds_of(solve); },
                       [graph, n] { verify_solution(graph->read<double>("x"), n); }};
    };
    std::vector all{ours("hotgraph", false)};
    if (session.has_gpu) {
      all.push_back(by_hand("conditional graph", n, Style::graph));
      all.push_back(by_hand("the same, fused by hand", n, Style::fused_graph));
      all.push_back(by_hand("streams with a host test", n, Style::streams));
    }
    all.push_back(ours("`--no-optimize`", true));
    const std::vector<Timing> times = race(session.size(n < 1024 ? 7 : 3, 1), all);
    if (!session.has_gpu) continue;
    session.table.add(slowdown(fmt::format("Conjugate gradient, {} unknowns", grouped(long{n} * n)), times[0],
                               times[1], n < 1024 ? 0.5 : 1, std::span{times}.subspan(2)));
  }
}

}  // namespace hotgraph::bench
