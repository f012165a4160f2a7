#include <fmt/core.h>

#include <cstdlib>
#include <ctime>
#include <fstream>
#include <sstream>

#include "runtime/api/cleanup.hpp"
#include "tests/benchmarks/graphs/groups/groups.hpp"
#include "tests/benchmarks/graphs/support/chain.hpp"

namespace hotgraph::bench {
namespace {

Contender whole_process(std::string name, std::vector<std::string> command) {
  return {std::move(name),
          [command = std::move(command)] { return seconds_of([&] { Child{command}.wait(); }); }};
}

struct Cost {
  double seconds{};
  double bytes{};
};

Cost cost_of_building(int nodes) {
  Child child{{this_program(), "--build", std::to_string(nodes)}};
  Cost cost;
  std::istringstream{child.read_line()} >> cost.seconds >> cost.bytes;
  child.wait();
  return cost;
}

void launch_and_verify(CheckedChain chain) {
  chain.time(Action::launch, 1);
  chain.verify();
}

}  // namespace

void measure_process(Session& session) {
  const ChainShape shape{session.size(100, 4)};
  std::uint32_t factor = 1, offset = 0;
  for (int k = 0; k < shape.nodes; ++k) {
    factor *= 3;
    offset = 3 * offset + k;
  }
  const std::filesystem::path file = session.scratch / "chain.yaml";
  std::ofstream{file} << chain_pipeline(shape)
                      << fmt::format("checks: [{{buffer: a, equals: ({} * i + {}) % 2**32}}]\n", factor,
                                     offset);
  std::filesystem::copy_file(HOTGRAPH_SOURCE_DIR "/tests/benchmarks/graphs/kernels/chain.cu",
                             session.scratch / "chain.cu", std::filesystem::copy_options::overwrite_existing);

  const std::filesystem::path folder = this_program().parent_path();
  std::vector all{whole_process("hotgraph", {folder.parent_path() / "hotgraph", "run", file, "--json",
                                             "--backend", session.has_gpu ? "cuda" : "cpu"})};
  if (session.has_gpu) all.push_back(whole_process("only a context", {folder / "context_only"}));
  const std::vector<Timing> times = race(session.size(5, 1), all);
  if (session.has_gpu)
    session.table.add(slowdown("Whole process: 100 kernels, warm cache", times[0], times[1], 1.15));
}

void measure_instantiation(Session& session) {
  const ChainShape shape{session.size(10'000, 10)};
  const std::string written_out = chain_pipeline(shape);
  const std::string looped =
      chain_preamble(shape) + fmt::format(
                                  "  - {{for: k, from: 0, to: {}, step: 2, nodes: [\n"
                                  "     {{kernel: advance, threads: n, args: [n, k, a, b]}},\n"
                                  "     {{kernel: advance, threads: n, args: [n, k + 1, b, a]}}]}}\n",
                                  shape.nodes);
  std::vector<double> readings;
  const auto from = [&](const std::string& text) {
    std::optional<Pipeline> pipeline;
    std::optional<Graph> graph;
    const double reading = seconds_of([&] { pipeline = parse_pipeline(text); });
    const double building = seconds_of([&] {
      graph = session.engine.instantiate(*pipeline);
      graph->sync();
    });
    if (&text == &written_out) readings.push_back(reading);
    launch_and_verify({"hotgraph", shape, chain_of(std::move(*graph), shape)});
    // Destroying the graph would slow the next contender down.
    runtime::finish_cleanup(std::chrono::seconds{10});
    return reading + building;
  };
  const auto by_hand = [&] {
    double seconds = 0;
    launch_and_verify(hand_chain("", shape, Update::setters, &seconds));
    return seconds;
  };
  std::vector<Contender> all{{"a `for`", [&] { return from(looped); }},
                             {"nodes written out", [&] { return from(written_out); }}};
  if (session.has_gpu) all.push_back({"instantiate and upload", by_hand});
  const std::vector<Timing> times = race(session.size(3, 1), all);
  if (!session.has_gpu) return;
  const Timing reading{"of ours, reading the text", median(readings)};
  session.table.add(slowdown("Load, plan and instantiate 10,000 nodes of a `for`", times[0], times[2], 4));
  session.table.add(
      slowdown("Load, plan and instantiate 10,000 nodes written out", times[1], times[2], {}, {&reading, 1}));
}

void report_building(int nodes) {
  const ChainShape shape{.nodes = nodes, .elements = 4};
  Engine engine{{.backend = Backend::cpu}};
  // What does not grow with the graph would flatter the ratios.
  static_cast<void>(engine.instantiate(parse_pipeline(chain_pipeline({.nodes = 2, .elements = 4}))));
  const std::string text = chain_pipeline(shape);
  const double bytes_before = peak_bytes();
  const std::clock_t start = std::clock();
  Graph graph = engine.instantiate(parse_pipeline(text));
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  const double bytes = peak_bytes() - bytes_before;
  const Chain chain = chain_of(std::move(graph), shape);
  launch_and_verify({"hotgraph", shape, chain});
  fmt::print("{} {}\n", seconds, bytes);
  // Taking the graph apart would add seconds to the run.
  std::fflush(stdout);
  std::_Exit(0);
}

void measure_scaling(Session& session) {
  const int few = session.size(10'000, 2);
  static_cast<void>(cost_of_building(2));  // Fills the kernel cache.
  // The large graph takes seconds, so it is built once, amid the small ones.
  std::vector<double> seconds, bytes;
  Cost large;
  for (int k = 0; k < session.size(3, 1); ++k) {
    if (k == session.size(2, 0)) large = cost_of_building(10 * few);
    const Cost small = cost_of_building(few);
    seconds.push_back(small.seconds);
    bytes.push_back(small.bytes);
  }
  session.table.add(slowdown("Our share of building 100,000 nodes: CPU time", {"", large.seconds},
                             {"10,000 nodes", median(seconds)}, 12));
  const double ratio = large.bytes / median(bytes);
  session.table.add({"Our share of building 100,000 nodes: peak memory",
                     fmt::format("{:.0f} MB", large.bytes / 1e6),
                     fmt::format("10,000 nodes {:.1f} MB", median(bytes) / 1e6),
                     fmt::format("{:.3f} ×", ratio), "≤ 12 ×", ratio <= 12});
}

}  // namespace hotgraph::bench
