#include <fmt/core.h>
#include <fmt/ranges.h>

#include <future>
#include <optional>

#include "hotgraph/hotgraph.hpp"
#include "hotgraph/node_timer.hpp"
#include "tests/fake_driver/each_call.hpp"
#include "tests/support/scratch_folder.hpp"

namespace hotgraph::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using Lines = std::vector<std::string>;

constexpr const char* every_kind = R"(
params: {a: 1.0, n: 4, step: 1}
modules:
  m:
    defines: {STEP: step}
    constants: {bias: a}
    source: |
      __constant__ float bias;
      __device__ int calls;
      __global__ void add(float* y) { *y += bias + STEP * calls++; }
      __global__ void mul(float* y) { *y *= bias; }
events: [first, second]
buffers:
  x: {type: f32, shape: n, init: i}
  y: {type: f32, shape: 4, init: 7}
  z: {type: f32, shape: n, memory: pinned}
graphs:
  set: {buffers: [v], params: {to: 2.0}, nodes: [{id: fill, memset: {to: "v[3:4]", value: to}}]}
nodes:
  - {id: fill, memset: {to: "x[0:1]", value: a}}
  - {id: work, kernel: add, grid: n, block: 1, args: [x]}
  - {id: child, graph: set, with: {v: x, to: a + 1}}
  - {id: copy, memcpy: {from: "x[0:3]", to: "y[0:3]"}}
  - {id: mark, record: first}
  - {id: hold, wait: first}
  - {id: say, host: print, args: [y, a]}
  - {id: keep, memcpy: {from: x, to: z}}
  - {repeat: n, nodes: [{id: inner, kernel: mul, grid: n, block: 2, args: [y]}]}
)";

/// One life of a graph, through the public API.
struct LiveScene : Stage {
  using Stage::Stage;

  void instantiate() {
    engine.emplace(EngineOptions{
        .backend = Backend::cuda, .on_warning = warnings.handler(), .on_print = printed.handler()});
    graph = engine->instantiate(pipeline, {.no_optimize = true});
  }

  /// Leaves a launch in flight.
  void start() {
    instantiate();
    event = engine->create_event();
    graph->sync();
    settle();
    driver.pause();
    graph->launch();
  }

  /// All that a caller can see of the graph, and what the driver is given, after one more launch.
  Lines observe() {
    graph->launch();
    driver.resume();
    graph->sync();
    Lines lines = driver.last_launch();
    std::ranges::move(printed.take(), std::back_inserter(lines));
    const Description description = graph->describe();
    for (const ParamInfo& param : description.params) lines.push_back(to_string(param.value));
    for (const NodeInfo& node : description.nodes) lines.push_back(to_string((*graph)[node.id].current()));
    for (const BufferInfo& buffer : description.buffers)
      lines.push_back(fmt::format("{} = {}", buffer.name, graph->read<float>(buffer.name)));
    lines.emplace_back(graph->event("first") == event ? "bound event" : "own event");
    return lines;
  }

  void drop_everything() {
    event.reset();
    graph.reset();
    engine.reset();
    settle();
  }

  Warnings printed;
  Pipeline pipeline = Pipeline::parse(every_kind);
  std::optional<Engine> engine;
  std::optional<Graph> graph;
  std::optional<Event> event;
};

Lines observe_after(const std::function<void(LiveScene&)>& act) {
  LiveScene scene{fake::Options{}};
  scene.start();
  act(scene);
  Lines lines = scene.observe();
  scene.drop_everything();
  return lines;
}

/// With a launch in flight, `act` happens whole if it returns, and not at all if it throws; and it can then
/// be tried again.
std::set<std::string> expect_all_or_nothing(const std::function<void(LiveScene&)>& act) {
  const Lines before = observe_after([](LiveScene&) {});
  const Lines after = observe_after(act);
  EXPECT_NE(before, after);
  const auto verify = [&](LiveScene& scene, bool threw) {
    EXPECT_EQ(scene.observe(), threw ? before : after);
    if (!threw) return;
    act(scene);
    scene.graph->launch();
    EXPECT_THAT(after, IsSupersetOf(scene.driver.last_launch()));
  };
  return fail_each_call<LiveScene>({&LiveScene::start, act, verify});
}

TEST(LiveGraphFailureTest, WhileInstantiating) {
  EXPECT_THAT(fail_each_call<LiveScene>({[](LiveScene&) {}, &LiveScene::instantiate}),
              IsSupersetOf({"cuInit", "cuModuleLoadDataEx", "cuMemAlloc", "cuEventCreate", "cuGraphUpload"}));
}

TEST(LiveGraphFailureTest, WhileSettingParams) {
  EXPECT_THAT(expect_all_or_nothing([](LiveScene& scene) {
                scene.graph->set({{"a", 5}, {"n", 6}});
              }),
              IsSupersetOf({"cuMemAlloc", "cuMemcpyAsync", "cuGraphExecKernelNodeSetParams",
                            "cuGraphExecHostNodeSetParams"}));
}

TEST(LiveGraphFailureTest, WhileRecompiling) {
  EXPECT_THAT(expect_all_or_nothing([](LiveScene& scene) { scene.graph->set("step", 2); }),
              IsSupersetOf({"cuModuleLoadDataEx", "cuModuleGetGlobal", "cuGraphExecKernelNodeSetParams"}));
}

TEST(LiveGraphFailureTest, WhileEditingAView) {
  const auto act = [](LiveScene& scene) { (*scene.graph)["say"].as_host().update({.args = {"x", 3}}); };
  EXPECT_THAT(expect_all_or_nothing(act),
              IsSupersetOf({"cuGraphExecMemcpyNodeSetParams", "cuGraphExecHostNodeSetParams"}));
}

TEST(LiveGraphFailureTest, WhileApplyingATransaction) {
  const auto act = [](LiveScene& scene) {
    auto* const memory = static_cast<float*>(scene.driver.allocate_from_pool(4 * sizeof(float)));
    std::fill_n(memory, 4, 9);
    scene.graph->apply(Transaction{}
                           .set("a", 3)
                           .update("work", KernelFields{.kernel = "mul"})
                           .update("child/fill", MemsetFields{.value = 4})
                           .update("hold", WaitFields{.event = "second"})
                           .disable("keep")
                           .bind("first", *scene.event)
                           .bind("y", external_memory(memory, 4)));
  };
  EXPECT_THAT(expect_all_or_nothing(act),
              IsSupersetOf({"cuPointerGetAttributes", "cuGraphNodeSetEnabled",
                            "cuGraphExecEventRecordNodeSetEvent", "cuGraphExecEventWaitNodeSetEvent"}));
}

TEST(LiveGraphReportTest, BindingPooledMemoryToACopySaysThatItRebuiltAndTogglingThenDoesNot) {
  for (const bool enabled : {true, false}) {
    LiveScene scene{fake::Options{}};
    scene.instantiate();
    Graph& graph = *scene.graph;
    if (!enabled) graph["keep"].disable();
    scene.driver.push_context(scene.driver.create_context());
    auto* const memory = static_cast<float*>(scene.driver.allocate_from_pool(4 * sizeof(float)));
    scene.driver.pop_context();
    std::fill_n(memory, 4, 9);
    const UpdateReport report = graph.bind("x", external_memory(memory, 4));
    EXPECT_FALSE(report.in_place);
    EXPECT_THAT(report.reason, testing::Optional(AllOf(HasSubstr("node 'keep'"), HasSubstr("pool"))));
    for (int round = 0; round < 2; ++round) {
      EXPECT_TRUE(graph["keep"].disable().in_place);
      EXPECT_TRUE(graph["keep"].enable().in_place);
    }
    graph.launch();
    EXPECT_THAT(graph.read<float>("z"), ElementsAre(1, 9, 9, 2));
    EXPECT_EQ(graph.stats().instantiations, 2);
  }
}

/// Its copies are in two CUDA graphs, and its kernels merge.
class SplitGraphReportTest : public testing::Test, public Stage {
 protected:
  SplitGraphReportTest() : Stage{fake::Options{}} {}

  UpdateReport bind_pooled_memory() {
    return graph_.bind("x", external_memory(static_cast<float*>(driver.allocate_from_pool(16)), 4));
  }

  Graph graph_ = Engine{{.backend = Backend::cuda}}.instantiate(Pipeline::parse(R"(
params: {a: 1.0}
modules: {m: {source: "__global__ void add(float by, float* y) { y[threadIdx.x] += by; }"}}
buffers: {x: {type: f32, shape: 4}, y: {type: f32, shape: 4}, far: {type: f32, shape: 4, memory: managed}}
nodes:
  - {memcpy: {from: x, to: far}}
  - {prefetch: {buffer: far, to: device}}
  - {memcpy: {from: x, to: y}}
  - {for: k, to: 8, nodes: [{kernel: add, grid: 1, block: 4, args: [a, y]}]}
)"));
};

TEST_F(SplitGraphReportTest, ARebuildOfBothPiecesCountsOnce) {
  EXPECT_FALSE(bind_pooled_memory().in_place);
  EXPECT_EQ(graph_.stats().instantiations, 2);
}

TEST_F(SplitGraphReportTest, ASetOfMergedKernelsDoesNotReportTheRebuildBeforeIt) {
  ASSERT_FALSE(bind_pooled_memory().in_place);
  graph_.launch();
  ASSERT_TRUE(graph_.optimize());
  for (const double a : {2.0, 3.0}) EXPECT_EQ(graph_.param("a").set(a).reason, std::nullopt);
}

TEST(LiveGraphFailureTest, WhileUpdatingTheWholeGraphInPlace) {
  const auto act = [](LiveScene& scene) {
    scene.pipeline["child"].as_child().update({.with = {{"v", "x"}, {"to", 8}}});
    scene.pipeline["work"].as_kernel().update({.block = 32});
    Pipeline wider = scene.pipeline;
    scene.graph->update(wider.add_buffer("w", {.type = ElementType::f32, .shape = 2, .init = "i + 1"}));
  };
  EXPECT_THAT(expect_all_or_nothing(act), IsSupersetOf({"cuMemAlloc", "cuGraphExecKernelNodeSetParams"}));
}

TEST(LiveGraphFailureTest, WhileRebuilding) {
  const auto act = [](LiveScene& scene) {
    Pipeline longer = scene.pipeline;
    scene.graph->update(longer.add_node("more", MemsetFields{.to = "z", .value = 3}),
                        {.allow_rebuild = true});
  };
  EXPECT_THAT(expect_all_or_nothing(act), IsSupersetOf({"cuGraphCreate", "cuGraphInstantiateWithFlags"}));
}

TEST(LiveGraphFailureTest, WhileWriting) {
  const auto act = [](LiveScene& scene) { scene.graph->write("y", std::array<float, 4>{1, 2, 3, 4}); };
  EXPECT_THAT(expect_all_or_nothing(act), Contains("cuMemcpyAsync"));
}

TEST(LiveGraphFailureTest, WhileResetting) {
  const auto prepare = [](LiveScene& scene) {
    scene.start();
    scene.graph->write("y", std::array<float, 4>{});
  };
  const auto verify = [](LiveScene& scene, bool threw) {
    scene.driver.resume();
    EXPECT_EQ(scene.graph->read<float>("x").front(), threw ? 1 : 0);
    EXPECT_THAT(scene.graph->read<float>("y"), Each(threw ? 0 : 7));
    EXPECT_EQ(scene.graph->read<float>("z").front(), threw ? 1 : 0);
  };
  EXPECT_THAT(fail_each_call<LiveScene>({prepare, [](LiveScene& scene) { scene.graph->reset(); }, verify}),
              IsSupersetOf({"cuModuleLoadDataEx", "cuMemcpyAsync", "cuMemsetD32Async"}));
}

TEST(LiveGraphFailureTest, WhileTearingDownWithSupersededThingsInFlight) {
  const auto prepare = [](LiveScene& scene) {
    scene.start();
    scene.graph->apply(Transaction{}.set("step", 2).set("n", 6).bind("first", *scene.event));
    scene.graph->launch();
  };
  EXPECT_THAT(
      fail_each_call<LiveScene>({.prepare = prepare, .act = &LiveScene::drop_everything, .thread = {}}),
      IsSupersetOf({"cuGraphExecDestroy", "cuMemFree", "cuMemFreeHost", "cuEventDestroy", "cuModuleUnload",
                    "cuDevicePrimaryCtxRelease"}));
}

TEST(LiveGraphFailureTest, AFailedRollbackIsANoteThatEveryLaterDeviceCallRepeats) {
  LiveScene scene{fake::Options{}};
  scene.start();
  Graph& graph = *scene.graph;
  scene.driver.inject({.function = "cuGraphExecKernelNodeSetParams", .skip = 1, .times = 2});
  const std::vector<std::function<void()>> calls{
      [&] { graph.set("a", 2); },     [&] { graph.set("a", 3); },
      [&] { graph.launch(); },        [&] { graph.sync(); },
      [&] { (void)graph.read("z"); }, [&] { graph.write("z", std::array<float, 4>{}); },
      [&] { graph.reset({"y"}); },    [&] { graph.update(scene.pipeline); },
  };
  for (const auto& call : calls) {
    EXPECT_THAT(call, testing::Throws<DeviceError>(AllOf(
                          testing::Property(&Error::fatal, true),
                          testing::Property(&Error::message, HasSubstr("node 'child/fill'")),
                          testing::Property(&Error::notes, ElementsAre(HasSubstr("could not be undone"))))));
  }
  EXPECT_EQ(graph.get("a"), Value{1.0});
  expect_clean_end(scene, true, true);
}

TEST(LiveGraphFailureTest, AFrameThatABrokenBacklogDroppedIsNotDelivered) {
  fake::FakeDriver driver;
  Engine engine{{.backend = Backend::cuda, .on_warning = [](const std::string& /*warning*/) {}}};
  std::promise<void> has_pushed;
  engine.register_callback(
      "wait", {{.takes_locks = true}, [&](const Call& /*call*/) { has_pushed.get_future().wait(); }});
  Graph graph =
      engine.instantiate(Pipeline::parse("buffers: {x: {type: i32, shape: 1}}\nnodes: [{id: first, host: "
                                         "wait}, {memset: {to: x, value: 1}, after: [first]}]"));
  FrameStream stream{graph, {.outputs = {"x"}}};
  driver.inject({.function = "cuGraphLaunch", .thread = {}});
  stream.push();
  has_pushed.set_value();
  EXPECT_THROW((void)stream.pop(), DeviceError);
}

TEST(LiveGraphFailureTest, SupersededCodeAndMemoryAreFreedOnceTheirLaunchHasEnded) {
  LiveScene scene{fake::Options{}};
  scene.start();
  const auto count = [&](const char* kind) { return std::ranges::count(scene.driver.live_objects(), kind); };
  const auto modules = count("module");
  const auto buffers = count("device memory");
  for (int round = 0; round < 6; ++round) {
    scene.graph->set({{"step", 2 - round % 2}, {"n", 5 + round}});
    scene.graph->launch();
  }
  EXPECT_EQ(count("module"), modules + 6);
  EXPECT_EQ(count("device memory"), buffers + 6);

  scene.settle();
  EXPECT_EQ(count("module"), modules);
  EXPECT_EQ(count("device memory"), buffers);
  expect_clean_end(scene, false, false);
}

TEST(LiveGraphFailureTest, ATimedLaunchNeitherWaitsNorAllocatesAndRunsOnceWhateverFails) {
  LiveScene scene{{}};
  scene.start();
  std::optional<NodeTimer> timer{*scene.graph};
  const auto sample = [&] {
    timer->request();
    scene.graph->launch();
  };
  scene.driver.inject({.function = "cuGraphInstantiateWithFlags", .skip = 1});
  sample();
  EXPECT_THROW((void)timer->collect(), DeviceError);
  sample();
  scene.settle();
  scene.graph->sync();
  (void)timer->collect();

  (*scene.graph)["work"].disable();
  scene.graph->set("a", 5);
  scene.driver.pause();
  scene.driver.take_calls();
  sample();
  EXPECT_FALSE(timer->collect());

  const std::map<std::string, int> calls = scene.driver.take_calls();
  EXPECT_TRUE(calls.contains("cuEventQuery"));
  for (const char* slow :
       {"cuGraphInstantiateWithFlags", "cuMemAlloc", "cuMemHostAlloc", "cuModuleLoadDataEx"})
    EXPECT_FALSE(calls.contains(slow)) << slow;
  scene.settle();
  scene.graph->sync();
  EXPECT_EQ(scene.printed.take().size(), 4);
  timer.reset();
  expect_clean_end(scene, false, false);
}

TEST(LiveGraphFailureTest, ATimedLaunchDoesNotWaitForACallbackThatSplitsTheGraph) {
  LiveScene scene{{}};
  std::promise<void> gate;
  const auto hold = [opened = gate.get_future().share()](const Call&) {
    EXPECT_EQ(opened.wait_for(std::chrono::seconds{20}), std::future_status::ready);
  };
  scene.pipeline = Pipeline::parse("nodes: [{host: hold}]");
  scene.pipeline.register_callback("hold", Callback{{.takes_locks = true}, hold});
  scene.instantiate();
  // The first timed launch starts the backlog, and the second finds it.
  std::vector timers{NodeTimer{*scene.graph}, NodeTimer{*scene.graph}};
  for (NodeTimer& timer : timers) {
    timer.request();
    scene.graph->launch();
    EXPECT_FALSE(timer.collect());
  }
  gate.set_value();
  scene.graph->sync();
  timers.clear();
  expect_clean_end(scene, false, false);
}

TEST(LiveGraphFailureTest, AnIdleTimerKeepsNoReplacedBufferAlive) {
  LiveScene scene{{}};
  scene.pipeline =
      Pipeline::parse("{params: {n: 4}, buffers: {x: {type: f32, shape: n}}, nodes: [{memset: {to: x}}]}");
  scene.instantiate();
  std::optional<NodeTimer> timer{*scene.graph};
  const auto allocations = [&] {
    scene.graph->sync();
    scene.settle();
    return std::ranges::count(scene.driver.live_objects(), "device memory");
  };
  timer->request();
  scene.graph->launch();
  const auto before = allocations();
  ASSERT_GT(before, 0);

  scene.graph->set("n", 8);

  EXPECT_EQ(allocations(), before);
  timer.reset();
  expect_clean_end(scene, false, false);
}

TEST(LiveGraphFailureTest, AResetFromALargeFileNeedsNoRoomOnTheGpu) {
  constexpr std::size_t bytes = 3 << 20;
  const ScratchFolder folder;
  LiveScene scene{{}};
  scene.pipeline =
      Pipeline::parse("{buffers: {w: {type: u8, file: w.bin}}, nodes: []}", {.directory = folder.path()});
  folder.write("w.bin", std::string(bytes, 1));
  scene.instantiate();
  EXPECT_TRUE(scene.graph->read<std::uint8_t>("w") == std::vector<std::uint8_t>(bytes, 1));

  folder.write("w.bin", std::string(bytes, 2));
  constexpr int out_of_memory = 2;
  scene.driver.inject({.function = "cuMemAlloc", .times = 2, .status = out_of_memory});
  scene.graph->reset({"w"});
  EXPECT_THAT(scene.driver.clear_faults(), ElementsAre("cuMemAlloc", "cuMemAlloc"));
  EXPECT_TRUE(scene.graph->read<std::uint8_t>("w") == std::vector<std::uint8_t>(bytes, 2));
  expect_clean_end(scene, false, false);
}

TEST(LiveGraphFailureTest, ALoopsCopiesShareTheirArraysWhichOutliveTheirLaunchAndNoMore) {
  const auto prepare = [](LiveScene& scene) {
    scene.pipeline = Pipeline::parse(R"(
      params: {n: 3}
      modules: {m: {source: "__global__ void k(cudaTextureObject_t t, cudaSurfaceObject_t s) { surf2Dwrite(tex2D<float>(t, 0, 0), s, 0, 0); }"}}
      buffers: {x: {type: f32, shape: [2, n]}, y: {type: f32, shape: [2, n]}}
      nodes: [{repeat: 100, swap: [x, y], nodes: [{kernel: k, threads: 1, args: [{texture: x}, {surface: y}]}]}])");
    scene.start();
  };
  const auto resize = [](LiveScene& scene) { scene.graph->set("n", 5); };
  const auto verify = [](LiveScene& scene, bool threw) {
    const auto arrays = [&] { return std::ranges::count(scene.driver.live_objects(), "array"); };
    EXPECT_GE(arrays(), threw ? 2 : 4);
    scene.settle();
    EXPECT_EQ(arrays(), 2);
  };
  for (const char* function : {"cuArray3DCreate", "cuTexObjectCreate", "cuSurfObjectCreate"}) {
    std::size_t calls = 0;
    while (fail_one_call<LiveScene>({prepare, resize, verify}, function, calls)) ++calls;
    EXPECT_GT(calls, 0) << function;
  }
}

TEST(LiveGraphFailureTest, ManagedMemoryWithoutConcurrentAccessIsWarnedAboutAndStaged) {
  LiveScene scene{{.concurrent_managed_access = false}};
  scene.pipeline = Pipeline::parse(R"({
    buffers: {m: {type: f32, shape: 2, memory: managed, init: 3}},
    nodes: [{id: say, host: print, args: [m]}]})");
  scene.instantiate();
  (*scene.graph)["say"].as_host().set_callback([](std::span<float> m) { m[1] += m[0]; },
                                               {.allow_rebuild = true});
  scene.graph->launch();

  EXPECT_THAT(scene.graph->read<float>("m"), ElementsAre(3, 6));
  EXPECT_THAT(scene.driver.last_launch(), ElementsAre("copy 8", "host", "copy 8"));
  EXPECT_THAT(scene.warnings.take(), ElementsAre(HasSubstr("buffer 'm' is managed memory")));
  expect_clean_end(scene, false, false);
}

}  // namespace
}  // namespace hotgraph::test
