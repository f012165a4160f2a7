#include "tests/benchmarks/graphs/support/workload.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>

#include "runtime/support/overloaded.hpp"
#include "tests/benchmarks/graphs/support/by_hand.hpp"

namespace hotgraph::bench {
namespace {

using Launcher = std::function<void()>;  ///< Launches and syncs.

Pipeline pipeline_of(const Workload& workload) {
  std::string text = fmt::format("modules: {{m: {{file: {}}}}}\nbuffers:\n", workload.file);
  for (int seed = 0; const auto& [name, buffer] : workload.buffers) {
    text += fmt::format("  {}: {{type: {}, shape: {}, init: {{random: uniform, seed: {}}}}}\n", name,
                        to_string(buffer.type), buffer.count, ++seed);
  }
  text += "nodes:\n";
  for (const Workload::Step& step : workload.steps) {
    std::string arguments;
    for (const auto& argument : step.arguments) {
      arguments += arguments.empty() ? "" : ", ";
      arguments += std::visit(Overloaded{[](float value) { return fmt::format("{}", double{value}); },
                                         [](const auto& value) { return fmt::format("{}", value); }},
                              argument);
    }
    const auto axes = [&](const std::array<int, 2>& size) {
      return step.block[1] == 1 ? std::to_string(size[0]) : fmt::format("[{}, {}]", size[0], size[1]);
    };
    text += fmt::format("  - {{kernel: {}, threads: {}, block: {}, args: [{}]}}\n", step.kernel,
                        axes(step.threads), axes(step.block), arguments);
  }
  return parse_pipeline(text);
}

Launch launch_of(const Workload::Step& step, CUfunction function, Graph& owner) {
  const auto blocks = [&](int axis) {
    return static_cast<unsigned>((step.threads.at(axis) + step.block.at(axis) - 1) / step.block.at(axis));
  };
  Launch launch{function, blocks(0)};
  launch.params.gridDimY = blocks(1);
  launch.params.blockDimX = step.block[0];
  launch.params.blockDimY = step.block[1];
  for (const auto& argument : step.arguments) {
    std::visit(Overloaded{[&](const std::string& buffer) { launch.add(owner.buffer(buffer).address); },
                          [&](const auto& value) { launch.add(value); }},
               argument);
  }
  return launch;
}

Launcher hand_launcher(const Workload& workload, Graph& owner) {
  std::set<std::string> names;
  for (const Workload::Step& step : workload.steps) names.insert(step.kernel);
  const auto hand = std::make_shared<ByHand>();
  const ByHand::Current current{*hand};
  const auto functions = hand->load(workload.file, {names.begin(), names.end()});
  std::vector<Launch> launches;
  launches.reserve(workload.steps.size());
  for (const Workload::Step& step : workload.steps)
    launches.push_back(launch_of(step, functions.at(step.kernel), owner));
  CUgraph graph = hand->create_graph();
  const std::size_t length = workload.is_independent ? 1 : launches.size();
  for (std::size_t at = 0; at < launches.size(); at += length)
    hand->add_chain(graph, std::span{launches}.subspan(at, length));
  return [hand, exec = hand->instantiate(graph)] {
    const ByHand::Current launching{*hand};
    hand->launch(exec);
    hand->sync();
  };
}

void launch_and_sync(Graph& graph) {
  graph.launch();
  graph.sync();
}

double typical_seconds(int launches, const Launcher& launch) {
  std::vector<double> samples(launches);
  for (double& sample : samples) sample = seconds_of(launch);
  return median(std::move(samples));
}

/// Every buffer's contents after one launch from the initial ones.
std::vector<std::vector<std::byte>> result_of(const Workload& workload, Graph& owner,
                                              const Launcher& launch) {
  owner.reset();
  owner.sync();
  launch();
  std::vector<std::vector<std::byte>> contents;
  for (const auto& [name, buffer] : workload.buffers) {
    contents.push_back(owner.read(name).bytes);
    // Infinities would make any two results alike.
    if (buffer.type == ElementType::f32) {
      require(std::ranges::all_of(owner.read<float>(name), [](float value) { return std::isfinite(value); }),
              name + " is not finite");
    }
  }
  return contents;
}

}  // namespace

std::vector<Timing> race_workload(Session& session, const Workload& workload) {
  const int rounds = session.size(11, 1);
  const Pipeline pipeline = pipeline_of(workload);
  Graph plain = session.engine.instantiate(pipeline, {.no_optimize = true});
  InstantiateOptions sharing;
  for (const auto& [name, buffer] : workload.buffers) sharing.bind.emplace_back(name, memory_of(plain, name));
  Graph ours = session.instantiate(pipeline, sharing);
  // A graph optimizes itself after a few launches, so each round, and the check, needs a new one.
  std::vector<Graph> young;
  for (int k = 0; workload.times_first_launches && k < rounds + 2; ++k)
    young.emplace_back(session.engine.instantiate(pipeline, sharing)).sync();

  const Launcher unoptimized = [&] { launch_and_sync(plain); };
  const Launcher baseline = session.has_gpu ? hand_launcher(workload, plain) : unoptimized;
  const auto expected = result_of(workload, plain, baseline);
  require(expected != result_of(workload, plain, [] {}), "the kernels did nothing");
  const auto contender = [&](std::string name, const Launcher& launch) {
    return Contender{
        std::move(name), [&session, launch] { return typical_seconds(session.size(20, 1), launch); },
        [&, launch] { require(result_of(workload, plain, launch) == expected, "the result is wrong"); }};
  };

  std::vector all{contender("hotgraph", [&] { launch_and_sync(ours); })};
  if (session.has_gpu) all.push_back(contender("graph", baseline));
  std::size_t round = 0;
  if (workload.times_first_launches) {
    all.push_back(contender("before `optimize()`", [&] { launch_and_sync(young.back()); }));
    all.back().sample = [&] {
      Graph& graph = young.at(round++);
      return typical_seconds(3, [&] { launch_and_sync(graph); });
    };
  }
  all.push_back(contender("`--no-optimize`", unoptimized));
  return race(rounds, all);
}

}  // namespace hotgraph::bench
