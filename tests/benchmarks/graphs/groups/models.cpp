#include <fmt/core.h>

#include "tests/benchmarks/graphs/groups/groups.hpp"

// hotgraph beside `torch.cuda.graph`. Both run in PyTorch's process, so that they can share their buffers;
// `models.py` has the work and the checks.

namespace hotgraph::bench {
namespace {

/// The contenders are numbered as in `models.py`.
std::vector<Timing> race_model(Peer& peer, const char* request) {
  std::vector<Contender> all;
  for (const char* name : {"hotgraph", "`torch.cuda.graph`", "`--no-optimize`"}) {
    all.push_back({name,
                   [&peer, request, k = all.size()] { return peer.ask(fmt::format("{} {}", request, k)); },
                   [&peer, k = all.size()] { peer.ask(fmt::format("verify {}", k)); }});
  }
  return race(9, all);
}

}  // namespace

void measure_decoding(Session& session) {
  if (session.installed({"CuPy", "hotgraph"}).size() < 2) return;
  for (Peer* peer : session.installed({"PyTorch"})) {
    peer->ask("decoder");
    const std::vector<Timing> times = race_model(*peer, "replay");
    session.table.add(slowdown("A token of a decoder shaped like SmolLM2-135M", times[0], times[1], 0.87,
                               std::span{times}.subspan(2)));
  }
}

void measure_gemms(Session& session) {
  if (session.installed({"hotgraph"}).empty()) return;
  for (Peer* peer : session.installed({"PyTorch"})) {
    peer->ask("gemms");
    std::vector<Timing> times = race_model(*peer, "replay");
    session.table.add(slowdown("120 small `gemm`s", times[0], times[1], 1.03, std::span{times}.subspan(2)));
    times = race_model(*peer, "resize");
    times[1].name = "capturing again";
    session.table.add(within(1e-3,
                             slowdown("Set their batch to a size seen before", times[0], times[1], {},
                                      std::span{times}.subspan(2)),
                             times[0]));
  }
}

}  // namespace hotgraph::bench
