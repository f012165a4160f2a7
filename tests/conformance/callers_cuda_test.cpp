#include <thread>

#include "tests/conformance/fixture.hpp"
#include "tests/runtime/backends/support/caller.hpp"
#include "tests/runtime/backends/support/rig.hpp"

namespace hotgraph::conformance {
namespace {

using test::eventually;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

class CallersCuda : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (!IsSkipped()) caller.emplace();
  }

  /// Four floats of the caller's, in the current context.
  std::shared_ptr<float> allocate(float value) {
    CUdeviceptr pointer{};
    caller->ok(driver().cuMemAlloc(&pointer, 4 * sizeof value));
    caller->ok(driver().cuMemsetD32Async(pointer, std::bit_cast<unsigned>(value), 4, nullptr));
    caller->ok(driver().cuStreamSynchronize(nullptr));
    return {reinterpret_cast<float*>(pointer), [free = driver().cuMemFree](const float* address) {
              EXPECT_EQ(free(cuda::device_pointer(address)), CUDA_SUCCESS);
            }};
  }

  std::array<float, 4> fetch(const float* address) {
    std::array<float, 4> values{};
    caller->ok(driver().cuMemcpyAsync(cuda::device_pointer(values.data()), cuda::device_pointer(address),
                                      sizeof values, nullptr));
    caller->ok(driver().cuStreamSynchronize(nullptr));
    return values;
  }

  /// On each kind of stream of the current context, a launch must follow the stream's earlier work and
  /// precede its later work.
  void expect_ordered_on_every_stream(Graph& graph) {
    const CUhostFn add_one_slowly = [](void* at) {
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
      ++*static_cast<float*>(at);
    };
    const ExportedBuffer x = graph.buffer("x");
    CUcontext before = caller->current();
    CUstream own{};
    caller->ok(driver().cuStreamCreate(&own, CU_STREAM_NON_BLOCKING));
    for (const Stream stream : {Stream{own}, Stream{}, Stream::legacy(), Stream::per_thread()}) {
      graph.reset();
      graph.sync();
      auto* const native = static_cast<CUstream>(stream.native);
      caller->ok(driver().cuLaunchHostFunc(native, add_one_slowly, x.address));
      graph.launch(stream);
      EXPECT_EQ(caller->current(), before);
      caller->ok(driver().cuLaunchHostFunc(native, add_one_slowly, x.address));
      caller->ok(driver().cuStreamSynchronize(native));
      EXPECT_EQ(*static_cast<const float*>(x.address), 11) << "on stream " << stream.native;
    }
    caller->ok(driver().cuStreamDestroy(own));
  }

  [[nodiscard]] const cuda::Driver& driver() const { return *caller->driver; }

  static constexpr const char* doubling = R"(
    params: {a: 2.0}
    events: [start, stop]
    buffers: {x: {type: f32, shape: 4, init: 1}, y: {type: f32, shape: 4}}
    nodes:
      - {record: start}
      - {id: scale, kernel: mul, threads: 4, args: [4, a, x]}
      - {memcpy: {from: x, to: y}}
      - {record: stop}
  )";

  std::optional<test::Caller> caller;
};
INSTANTIATE_TEST_SUITE_P(On, CallersCuda, testing::Values(Backend::cuda), backend_name);

TEST_P(CallersCuda, AnAdoptedContextHoldsTheGraphAndOutlivesIt) {
  CUcontext context = caller->enter_own_context();
  const std::shared_ptr<float> x = allocate(3);
  caller->ok(driver().cuCtxSetCurrent(nullptr));
  {
    Graph graph = Engine{{.context = context}}.instantiate(parse(doubling),
                                                           {.bind = {{"x", external_memory(x.get(), 4, x)}}});
    EXPECT_THAT(run(graph, "y"), Each(6));
    EXPECT_EQ(caller->current(), nullptr);

    CUcontext home{};
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_CONTEXT;
    void* answer = static_cast<void*>(&home);
    caller->ok(driver().cuPointerGetAttributes(1, &attribute, &answer,
                                               cuda::device_pointer(graph.buffer("y").address)));
    EXPECT_EQ(home, context);
  }
  EXPECT_EQ(x.use_count(), 1);
  caller->ok(driver().cuCtxSetCurrent(context));
  EXPECT_THAT(fetch(x.get()), Each(6));
}

TEST_P(CallersCuda, BoundMemoryIsCheckedRebindsInPlaceAndIsNeverReset) {
  caller->enter_primary_context();
  std::shared_ptr<float> first = allocate(3);
  const std::shared_ptr<float> second = allocate(5);
  Graph graph = instantiate(doubling);
  std::array<float, 4> pageable{};
  EXPECT_THAT(error_of([&] { graph.bind("x", external_memory(pageable.data(), 4)); }),
              HasSubstr("not device, pinned or managed"));
  EXPECT_THAT(error_of([&] { graph.bind("x", external_memory(first.get() + 1, 4)); }),
              HasSubstr("ends after"));
  EXPECT_THAT(run(graph, "y"), Each(2));

  graph.bind("x", external_memory(first.get(), 4, first));
  EXPECT_THAT(error_of([&] { graph.bind("y", external_memory(first.get(), 4)); }), HasSubstr("overlaps"));
  graph.reset();
  EXPECT_THAT(run(graph, "y"), Each(6));
  const std::weak_ptr<float> dropped = std::exchange(first, nullptr);
  graph.launch();
  graph.bind("x", external_memory(second.get(), 4, second));
  EXPECT_THAT(graph.read<float>("y"), Each(12));
  EXPECT_THAT(run(graph, "y"), Each(10));

  EXPECT_THAT(fetch(second.get()), Each(10));
  EXPECT_TRUE(eventually([&] { return dropped.expired(); }));
  EXPECT_EQ(graph.stats().instantiations, 1);
}

TEST_P(CallersCuda, DefaultStreamsAreThoseOfTheContextThatIsCurrentAtEachCall) {
  Graph graph = instantiate(R"(
    buffers: {x: {type: f32, shape: 1, memory: pinned}}
    nodes: [{kernel: mul, threads: 1, args: [1, 10, x]}]
  )");
  EXPECT_THAT(error_of([&] { graph.launch(Stream{}); }), HasSubstr("this thread has none"));
  CUcontext primary = caller->enter_primary_context();
  expect_ordered_on_every_stream(graph);
  caller->enter_own_context();
  expect_ordered_on_every_stream(graph);
  std::thread{[&] {
    caller->ok(driver().cuCtxSetCurrent(primary));
    expect_ordered_on_every_stream(graph);
  }}.join();
}

TEST_P(CallersCuda, ItsEventsOrderAGraphAndTimeIt) {
  caller->enter_primary_context();
  const auto adopt = [&] {
    CUevent native{};
    caller->ok(driver().cuEventCreate(&native, CU_EVENT_DEFAULT));
    return engine().adopt_event(native, std::shared_ptr<CUevent_st>{native, driver().cuEventDestroy});
  };
  Graph graph = instantiate(R"(
    events: [ready, start, stop]
    buffers: {y: {type: f32, shape: 1}}
    nodes: [{record: start}, {wait: ready}, {memset: {to: y, value: 4}}, {record: stop}]
  )");
  const Event ready = adopt();
  const Event stop = adopt();
  graph.apply(Transaction{}.bind("ready", ready).bind("stop", stop));
  test::Latch latch;
  std::function<void()> hold = latch.holder();
  const CUhostFn call = [](void* function) { (*static_cast<std::function<void()>*>(function))(); };
  caller->ok(driver().cuLaunchHostFunc(CU_STREAM_PER_THREAD, call, &hold));
  caller->ok(driver().cuEventRecord(static_cast<CUevent>(ready.native()), CU_STREAM_PER_THREAD));

  graph.launch();
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  EXPECT_EQ(driver().cuEventQuery(static_cast<CUevent>(stop.native())), CUDA_ERROR_NOT_READY);
  EXPECT_TRUE(latch.open());

  const double elapsed = elapsed_ms(graph.event("start"), stop);
  float by_the_driver = 0;
  caller->ok(driver().cuEventElapsedTime(&by_the_driver, static_cast<CUevent>(graph.event("start").native()),
                                         static_cast<CUevent>(stop.native())));
  EXPECT_GT(elapsed, 0);
  EXPECT_EQ(elapsed, by_the_driver);
  EXPECT_THAT(graph.read<float>("y"), ElementsAre(4));
}

TEST_P(CallersCuda, ItsOwnKernelsAreTypeCheckedAndSwapInPlace) {
  caller->enter_primary_context();
  CUmodule native{};
  caller->ok(driver().cuModuleLoadDataEx(&native, test::arithmetic_ptx().bytes.c_str(), 0, nullptr, nullptr));
  const std::shared_ptr<CUmod_st> module{native, driver().cuModuleUnload};
  for (const char* name : {"add", "multiply"}) {
    CUfunction function{};
    caller->ok(driver().cuModuleGetFunction(&function, native, name));
    EXPECT_THAT(error_of([&] { engine().register_kernel(name, external_kernel<unsigned*>(function)); }),
                HasSubstr("has 2 parameters"));
    engine().register_kernel(name, external_kernel<unsigned*, unsigned>(function, module));
  }
  Graph graph = engine().instantiate(Pipeline::parse(R"({
    buffers: {x: {type: u32, shape: 2, init: i}, f: {type: f32, shape: 2}},
    nodes: [{id: k, kernel: add, grid: 1, block: 2, args: [x, 5]}]})"));

  EXPECT_THAT(run<unsigned>(graph, "x"), ElementsAre(5, 6));
  EXPECT_THAT(error_of([&] { graph["k"].as_kernel().update({.args = {"f", 5}}); }), HasSubstr("u32"));
  EXPECT_TRUE(graph["k"].as_kernel().update({.kernel = "multiply"}).in_place);
  EXPECT_THAT(run<unsigned>(graph, "x"), ElementsAre(25, 30));
}

TEST_P(CallersCuda, ItsOwnKernelIsRefusedWhenItsGridMayCountClusters) {
  caller->enter_primary_context();
  CUmodule native{};
  const char* const ptx = R"(.version 9.0
    .target sm_90
    .address_size 64
    .visible .entry in_blocks() .explicitcluster .reqnctapercluster 2, 1, 1 { ret; }
    .visible .entry in_clusters() .blocksareclusters .reqntid 32, 1, 1 .reqnctapercluster 2, 1, 1 { ret; })";
  if (driver().cuModuleLoadDataEx(&native, ptx, 0, nullptr, nullptr) != CUDA_SUCCESS)
    GTEST_SKIP() << "it needs sm_90 and a driver for CUDA 13";
  const std::shared_ptr<CUmod_st> module{native, driver().cuModuleUnload};
  const auto adopt = [&](const char* name) {
    CUfunction function{};
    caller->ok(driver().cuModuleGetFunction(&function, native, name));
    engine().register_kernel(name, external_kernel<>(function, module));
  };
  EXPECT_NO_THROW(adopt("in_blocks"));
  EXPECT_THAT(error_of([&] { adopt("in_clusters"); }), HasSubstr("blocks or clusters"));
}

TEST_P(CallersCuda, ARecompileLeavesThePointersThatItsRecordingFollows) {
  caller->enter_primary_context();
  Graph graph = instantiate(R"(
    params: {base: 10}
    modules:
      m:
        defines: {BASE: base}
        source: |
          __device__ const int table[1] = {BASE};
          __global__ void point(const int** p) { *p = table; }
          __global__ void follow(const int** p, int* y) { *y += **p; }
    buffers: {p: {type: u64, shape: 1}, y: {type: i32, shape: 1}}
    nodes:
      - {id: point, kernel: point, grid: 1, block: 1, args: [p]}
      - {kernel: follow, grid: 1, block: 1, args: [p, y]}
  )");
  graph.launch();
  graph["point"].disable();
  CUstream stream{};
  CUgraph recorded{};
  CUgraphExec replay{};
  caller->ok(driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  caller->ok(driver().cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  graph.launch(Stream{stream});
  caller->ok(driver().cuStreamEndCapture(stream, &recorded));
  caller->ok(driver().cuGraphInstantiateWithFlags(&replay, recorded, 0));

  EXPECT_THAT(graph.set("base", 200).dropped, ElementsAre("pointers in buffer 'p'"));
  graph.sync();
  caller->ok(driver().cuGraphLaunch(replay, stream));
  caller->ok(driver().cuStreamSynchronize(stream));
  EXPECT_THAT(graph.read<int>("y"), ElementsAre(20));

  caller->ok(driver().cuGraphExecDestroy(replay));
  caller->ok(driver().cuGraphDestroy(recorded));
  caller->ok(driver().cuStreamDestroy(stream));
}

TEST_P(CallersCuda, NoCallChangesTheCurrentContext) {
  for (CUcontext context : {CUcontext{}, caller->enter_own_context()}) {
    caller->ok(driver().cuCtxSetCurrent(context));
    std::optional<Graph> graph;
    const std::vector<std::function<void()>> calls{
        [&] { graph = instantiate(doubling); },
        [&] {
          graph->write("x", std::array<float, 4>{1, 2, 3, 4});
        },
        [&] { graph->set("a", 3); },
        [&] { EXPECT_THROW((*graph)["scale"].as_kernel().update({.block = 2048}), InputError); },
        [&] { (*graph)["scale"].as_kernel().update({.kernel = "add"}); },
        [&] { graph->bind("stop", engine().create_event()); },
        [&] { graph->launch(); },
        [&] { EXPECT_GT(elapsed_ms(graph->event("start"), graph->event("stop")), 0); },
        [&] { graph->update(parse(doubling)); },
        [&] { graph->step(); },
        [&] { EXPECT_THAT(graph->read<float>("y"), ElementsAre(12, 15, 18, 21)); },
        [&] { graph->reset(); },
        [&] { graph.reset(); },
    };
    for (std::size_t k = 0; k < calls.size(); ++k) {
      calls[k]();
      EXPECT_EQ(caller->current(), context) << "after call " << k;
    }
  }
}

}  // namespace
}  // namespace hotgraph::conformance
