#include <fmt/core.h>

#include "tests/benchmarks/graphs/groups/groups.hpp"

// hotgraph beside `torch.cuda.graph`. Both run in PyTorch's process, so that they can share their buffers;
// `decoder.py`, `models.py` and `axes.py` have the work and the checks.

namespace hotgraph::bench {
namespace {

/// The contenders are numbered as in those files.
Contender numbered(Peer& peer, const char* request, int number, const char* name) {
  return {name, [&peer, request, number] { return peer.ask(fmt::format("{} {}", request, number)); },
          [&peer, number] { peer.ask(fmt::format("verify {}", number)); }};
}

std::vector<Timing> race_model(Peer& peer, const char* request, const char* third = "`--no-optimize`") {
  return race(9, {numbered(peer, request, 0, "hotgraph"), numbered(peer, request, 1, "`torch.cuda.graph`"),
                  numbered(peer, request, 2, third)});
}

}  // namespace

void measure_decoding(Session& session) {
  if (session.installed({"CuPy", "hotgraph"}).size() < 2) return;
  for (Peer* peer : session.installed({"PyTorch"})) {
    peer->ask("decoder");
    const auto decoder = [peer](int number, const char* name) {
      return numbered(*peer, "replay", number, name);
    };
    const Contender ours = decoder(0, "hotgraph");
    std::vector<Timing> times = race(5, {ours, decoder(1, "its kernels in `torch.cuda.graph`"),
                                         decoder(2, "`--no-optimize`"), decoder(3, "reading the weights")});
    session.table.add(
        slowdown("A token of the Llama example", times[0], times[1], 0.87, std::span{times}.subspan(2, 1)));
    session.table.add(slowdown("That token, beside the bandwidth floor", times[0], times[3], {}));
    times = race(3, {ours, decoder(4, "`torch.cuda.graph`")});
    session.table.add(slowdown("That token, beside PyTorch's own operators", times[0], times[1], 1));
    times = race(3, {ours, decoder(5, "`torch.compile`")});
    session.table.add(slowdown("That token, beside those operators compiled", times[0], times[1], 1));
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

void measure_axes(Session& session) {
  enum Case : std::uint8_t { norm, softmax, bias, row_sums, column_sums, argmax };
  if (session.installed({"hotgraph"}).empty()) return;
  for (Peer* peer : session.installed({"PyTorch"})) {
    const auto race_case = [&](Case number, int element_bytes, int rows, int length) {
      peer->ask(fmt::format("statements {} {} {} {}", static_cast<int>(number), element_bytes, rows, length));
      return race_model(*peer, "replay", "device copy");
    };
    // A copy reads and writes 256 MiB. So does each of these, but that a sum writes next to nothing.
    const auto add_share = [&](const char* what, Case number, int element_bytes, int length) {
      const std::vector<Timing> times =
          race_case(number, element_bytes, (1 << 28) / element_bytes / length, length);
      const double copied = 0x1p29 / times[2].seconds;
      const double moved = (number < row_sums ? 0x1p29 : 0x1p28) / times[0].seconds;
      Row row{fmt::format("{} of {} `{}`", what, grouped(length), element_bytes == 2 ? "bf16" : "f32"),
              fmt::format("{:.2f} TB/s", moved / 1e12), fmt::format("device copy {:.2f} TB/s", copied / 1e12),
              fmt::format("{:.1f}%", 100 * moved / copied)};
      if (number <= softmax && length == 4096) {
        row.target = "≥ 80%";
        row.met = moved >= 0.8 * copied;
      }
      row.others = std::span{times}.first(2);
      session.table.add(row);
    };
    for (const int element_bytes : {4, 2}) {
      add_share("RMS norm over rows", norm, element_bytes, 4096);
      add_share("Softmax over rows", softmax, element_bytes, 4096);
    }
    add_share("Softmax over rows", softmax, 4, 32);
    add_share("Add one row to all rows", bias, 4, 4096);
    add_share("Sum each row", row_sums, 4, 4096);
    add_share("Sum each column, in rows", column_sums, 4, 4096);
    const std::vector<Timing> times = race_case(argmax, 4, 1, 49'152);
    session.table.add(slowdown("`argmax` of one row of 49,152 `f32`", times[0], times[1], {}));
  }
}

}  // namespace hotgraph::bench
