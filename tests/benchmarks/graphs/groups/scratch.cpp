// Sixteen `map`s on a 4K frame: through fifteen scratch buffers, and in place.
#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "runtime/support/shared_library.hpp"
#include "tests/benchmarks/graphs/groups/groups.hpp"
#include "tests/benchmarks/graphs/support/by_hand.hpp"

namespace hotgraph::bench {
namespace {

constexpr int frame_maps = 16;

/// Each pair of maps adds 1 to the frame, with no rounding.
std::string frame_pipeline(int height, int width, bool uses_scratch) {
  const std::string layout = fmt::format("type: f32, shape: [{}, {}, 3]", height, width);
  const auto name = [&](int k) {
    return !uses_scratch || k % frame_maps == 0 ? "frame" : fmt::format("t{}", k);
  };
  std::string buffers = fmt::format("buffers:\n  frame: {{{}}}\n", layout);
  std::string nodes = "nodes:\n";
  for (int k = 1; k <= frame_maps; ++k) {
    if (name(k) != "frame") buffers += fmt::format("  {}: {{{}, scratch: true}}\n", name(k), layout);
    nodes += fmt::format("  - map: {} = {} * {}\n", name(k), name(k - 1), k % 2 == 1 ? "2 + 1" : "0.5 + 0.5");
  }
  return buffers + nodes;
}

/// As the driver counts it, which includes all that a graph allocates for itself.
double free_device_bytes(const Session& session) {
  if (!session.has_gpu) return 0;
  const ByHand hand;
  const ByHand::Current current{hand};
  std::size_t free = 0;
  std::size_t total = 0;
  hand.check(SharedLibrary{"libcuda.so.1"}.find<decltype(&cuMemGetInfo)>("cuMemGetInfo_v2")(&free, &total));
  return static_cast<double>(free);
}

}  // namespace

void measure_scratch(Session& session) {
  const int height = session.size(2160, 9);
  const int width = session.size(3840, 16);
  const int launches = session.size(20, 2);
  std::vector<float> input(std::size_t{3} * height * width);
  for (std::size_t k = 0; k < input.size(); ++k) input[k] = static_cast<float>(k % 251);

  // The first graph also pays for what the driver and the engine set up once.
  Graph warm = session.instantiate(Pipeline::parse(frame_pipeline(1, 1, true)));
  warm.launch();
  warm.sync();

  std::vector<Contender> contenders;
  std::vector<double> bytes;
  for (const bool uses_scratch : {true, false}) {
    const double before = free_device_bytes(session);
    const auto graph = std::make_shared<Graph>(
        session.instantiate(Pipeline::parse(frame_pipeline(height, width, uses_scratch))));
    graph->launch();
    graph->sync();
    bytes.push_back(before - free_device_bytes(session));
    graph->write("frame", input);

    const auto added = std::make_shared<float>();
    const auto sample = [=] {
      *added += static_cast<float>(launches * frame_maps) / 2;
      return seconds_of([&] {
               for (int k = 0; k < launches; ++k) graph->launch();
               graph->sync();
             }) /
             launches;
    };
    const auto verify = [=, &input] {
      require(std::ranges::equal(graph->read<float>("frame"), input,
                                 [&](float got, float was) { return got == was + *added; }),
              "the frame is wrong");
    };
    contenders.push_back({uses_scratch ? "scratch" : "in place", sample, verify});
  }
  const std::vector<Timing> times = race(session.size(15, 1), contenders);
  if (!session.has_gpu) return;

  session.table.add(slowdown("16 `map`s through scratch buffers on a 4K frame", times[0], times[1], 1.1));
  const double ratio = bytes[0] / bytes[1];
  session.table.add({"The device memory for that", fmt::format("{:.0f} MiB", bytes[0] / 0x1p20),
                     fmt::format("in place {:.0f} MiB", bytes[1] / 0x1p20), fmt::format("{:.2f} ×", ratio),
                     "≤ 1.35 ×", ratio <= 1.35});
}

}  // namespace hotgraph::bench
