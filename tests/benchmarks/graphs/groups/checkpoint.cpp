#include <fmt/core.h>

#include <fstream>
#include <numeric>
#include <sstream>

#include "runtime/api/cleanup.hpp"
#include "tests/benchmarks/graphs/groups/groups.hpp"
#include "tests/benchmarks/graphs/support/by_hand.hpp"
#include "tests/support/safetensors.hpp"

namespace hotgraph::bench {
namespace {

constexpr int checkpoint_layers = 16;
constexpr int checkpoint_buffers = 4;

/// Each tensor is `words` of u32, and the words of the whole file count up from 0.
void write_checkpoint(const std::filesystem::path& path, std::size_t words) {
  std::string header;
  for (std::size_t k = 0; k < checkpoint_buffers * checkpoint_layers; ++k) {
    header += fmt::format(R"({}"layers.{}.w{}":{{"dtype":"U32","shape":[{}],"data_offsets":[{},{}]}})",
                          k == 0 ? '{' : ',', k % checkpoint_layers, k / checkpoint_layers, words,
                          4 * k * words, 4 * (k + 1) * words);
  }
  std::ofstream file{path, std::ios::binary};
  file << test::safetensors_with_header(header + "}", "");
  std::vector<std::uint32_t> values(words);
  for (std::size_t k = 0; k < checkpoint_buffers * checkpoint_layers; ++k) {
    std::iota(values.begin(), values.end(), k * words);
    file.write(reinterpret_cast<const char*>(values.data()), static_cast<std::streamsize>(4 * words));
  }
  require(file.flush().good(), "cannot write the checkpoint");
}

Pipeline checkpoint_pipeline(const std::filesystem::path& path) {
  Pipeline pipeline = parse_pipeline("nodes: []");
  for (int k = 0; k < checkpoint_buffers; ++k) {
    pipeline.add_buffer(
        fmt::format("w{}", k),
        {.file = path.string(), .tensor = fmt::format("layers.{{k}}.w{}", k), .stack = checkpoint_layers});
  }
  return pipeline;
}

void verify_checkpoint(Graph& graph) {
  std::uint32_t next = 0;
  for (int k = 0; k < checkpoint_buffers; ++k) {
    const std::vector<std::uint32_t> words = graph.read<std::uint32_t>(fmt::format("w{}", k));
    std::vector<std::uint32_t> expected(words.size());
    std::iota(expected.begin(), expected.end(), std::exchange(next, next + words.size()));
    require(words == expected, "a tensor was loaded wrongly");
  }
}

}  // namespace

void report_loading(const std::filesystem::path& checkpoint) {
  Engine engine;
  engine.instantiate(parse_pipeline("buffers: {a: {type: u8, shape: 1}}\nnodes: []")).sync();
  const double bytes_before = peak_bytes();
  const double seconds = seconds_of([&] { engine.instantiate(checkpoint_pipeline(checkpoint)).sync(); });
  fmt::print("{} {}\n", seconds, peak_bytes() - bytes_before);
}

void measure_checkpoint(Session& session) {
  const std::size_t words = session.size(4 << 20, 20'000);
  const std::size_t bytes = 4 * words * checkpoint_layers * checkpoint_buffers;
  const std::filesystem::path file = session.scratch / "model.safetensors";
  write_checkpoint(file, words);
  const Pipeline pipeline = checkpoint_pipeline(file);

  bool is_verified = false;
  std::vector<Contender> all{{"hotgraph", [&] {
                                std::optional<Graph> graph;
                                const double seconds = seconds_of([&] {
                                  graph = session.engine.instantiate(pipeline);
                                  graph->sync();
                                });
                                if (!std::exchange(is_verified, true)) verify_checkpoint(*graph);
                                graph.reset();
                                runtime::finish_cleanup(std::chrono::seconds{10});
                                return seconds;
                              }}};
  if (!session.has_gpu) return (void)race(1, all);

  // The baseline is one copy node, between memory that is already allocated.
  Graph copy = session.instantiate(parse_pipeline(fmt::format(
      "buffers: {{host: {{type: u8, shape: {0}, memory: pinned}}, gpu: {{type: u8, shape: {0}}}}}\n"
      "nodes: [{{memcpy: {{from: host, to: gpu}}}}]",
      bytes)));
  all.push_back({"a copy from pinned memory", [&] {
                   copy.sync();
                   return seconds_of([&] {
                     copy.launch();
                     copy.sync();
                   });
                 }});
  const std::vector<Timing> times = race(session.size(5, 1), all);

  Child child{{this_program(), "--load", file}};
  Timing first{"the first load of a process"};
  double peak = 0;
  std::istringstream{child.read_line()} >> first.seconds >> peak;
  child.wait();
  std::filesystem::remove(file);
  session.table.add(
      slowdown("Instantiate with a 1 GiB checkpoint, warm file cache", times[0], times[1], 2, {&first, 1}));
  const double share = peak / static_cast<double>(bytes);
  session.table.add({"Peak host memory that loading it adds", fmt::format("{:.0f} MB", peak / 1e6),
                     fmt::format("the file {:.0f} MB", static_cast<double>(bytes) / 1e6),
                     fmt::format("{:.3f} ×", share), "≤ 0.1 ×", share <= 0.1});
}

}  // namespace hotgraph::bench
