#include "tests/fake_driver/driver/fake_driver.hpp"
#include "compiler/passes/passes.hpp"

#include <cuda.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <optional>
#include <stdexcept>

#include "runtime/api/cleanup.hpp"
#include "runtime/api/descriptors.hpp"
#include "runtime/api/library.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "tests/runtime/backends/support/rig.hpp"

namespace hotgraph::test {
namespace {

using fake::FakeDriver;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::ThrowsMessage;
using Kind = runtime::ConditionalOp::Kind;

/// Ends each test by checking that nothing leaked, was misused or was warned about.
class FakeDriverTest : public testing::Test {
 protected:
  void open(const fake::Options& options = {}) {
    TearDown();
    driver.emplace(options);
    rig.emplace(cuda::open_backend({.on_warning = warnings.handler()}));
  }

  void TearDown() override {
    if (!driver) return;
    rig.reset();
    driver->resume();
    EXPECT_THAT(driver->leaks(), IsEmpty());
    EXPECT_THAT(driver->violations(), IsEmpty());
    EXPECT_THAT(warnings.take(), IsEmpty());
    driver.reset();
  }

  static Error error_of(const std::function<void()>& call) {
    try {
      call();
    } catch (const Error& error) {
      return error;
    }
    return Error{"nothing was thrown"};
  }

  Warnings warnings;
  std::optional<FakeDriver> driver;
  std::optional<Rig> rig;
};

TEST(ProbeTest, SaysWhyThereIsNoGpuAndCreatesNoContext) {
  for (const auto& [options, problem] :
       {std::pair{fake::Options{.is_stub = true}, "stub"}, {{.devices = 0}, "sees no GPU"}}) {
    const FakeDriver driver{options};
    EXPECT_THAT(cuda::probe_driver().problem, HasSubstr(problem));
    EXPECT_THAT([] { return cuda::open_backend({}); }, ThrowsMessage<DeviceError>(HasSubstr(problem)));
  }
  const FakeDriver driver{{.version = 12000, .devices = 2, .architecture = 86}};
  const cuda::DriverReport report = cuda::probe_driver();
  ASSERT_EQ(report.devices.size(), 2);
  EXPECT_EQ(report.version, 12000);
  EXPECT_EQ(report.devices[1].name, "Fake GPU 1");
  EXPECT_EQ(report.devices[1].architecture, 86);
  EXPECT_THAT([] { return cuda::open_backend({.device = 2}); },
              ThrowsMessage<InputError>(HasSubstr("no GPU 2")));
  EXPECT_THAT(driver.live_objects(), IsEmpty());
}

TEST_F(FakeDriverTest, AFeatureOfANewerDriverNamesItsVersion) {
  const std::vector<Step> loop{conditional(Kind::loop), {child(), 0}};
  const std::vector<Step> with_else{conditional(Kind::branch), {child(), 0}, {child(), 0}};
  const std::vector<Step> choice{conditional(Kind::choice), {child(), 0}};
  const auto problem = [&](const std::vector<Step>& steps) {
    return error_of([&] { rig->instantiate(steps)->launch({}); }).message();
  };
  open({.version = 12000});
  EXPECT_THAT(problem(loop), HasSubstr("CUDA 12.4 or later, and this one is 12.0"));
  EXPECT_EQ(rig->read(rig->words({1, 2})), (Words{1, 2}));
  const auto cooperative_in = [&](std::vector<Step> steps) {
    Op op = rig->add(rig->words({0}), 1);
    as_kernel(op).cooperative = true;
    const auto parent = static_cast<OpIndex>(steps.size() - 1);
    steps.insert(steps.end(), {{child(), parent}, {disabled(op), parent + 1}});
    return problem(steps);
  };
  open({.version = 12050});
  EXPECT_EQ(cooperative_in({child()}), "nothing was thrown");
  EXPECT_THAT(cooperative_in(loop),
              AllOf(HasSubstr("'op3': a cooperative kernel under"), HasSubstr("CUDA 12.6")));
  open({.version = 12060});
  EXPECT_EQ(cooperative_in(loop), "nothing was thrown");
  EXPECT_EQ(problem(loop), "nothing was thrown");
  EXPECT_THAT(problem(with_else), HasSubstr("'op0': an else branch needs the driver of CUDA 12.8"));
  EXPECT_THAT(problem(choice), HasSubstr("a switch needs the driver of CUDA 12.8"));
}

TEST_F(FakeDriverTest, OnlyAKernelThatWaitsEverHasProgrammaticEdges) {
  open();
  runtime::Image image = arithmetic_ptx();
  image.programmatic_kernels = {"add"};
  const Span x = rig->words({0});
  const Op waits = kernel(rig->backend->load({image})->find_kernel("add", pointer_and_word), x, 1);
  const Op rushes = rig->add(x, 1);
  Op urgent = waits;
  as_kernel(urgent).priority = -1;
  OpGraph ops = chain({rushes, waits, disabled(waits), waits, rushes, disabled(waits), fill(x, 0), waits,
                       urgent, waits, waits, waits});
  ops[10].dependencies = {3, 9};
  ops[11].dependencies = {6, 10};
  passes::run_op_passes(ops);
  const auto graph = rig->queue->instantiate(ops);
  EXPECT_THAT(driver->take_programmatic_edges(), ElementsAre("0>1", "1>2", "2>3", "3>10", "9>10"));

  EXPECT_FALSE(update(*graph, {{1, disabled(waits)}, {2, waits}, {5, rushes}}));
  EXPECT_EQ(graph->instantiations(), 1);
  EXPECT_EQ(update(*graph, {{3, rushes}}).value().op, 3);
  EXPECT_EQ(graph->instantiations(), 2);
  // Op 1 keeps its edge while it is disabled, since the placeholder waits.
  EXPECT_THAT(driver->take_programmatic_edges(), ElementsAre("0>1", "1>2", "3>10", "9>10"));
}

TEST_F(FakeDriverTest, NothingRunsBesideAConditional) {
  open();
  const Op work = rig->add(rig->words({0}), 1);
  OpGraph ops = chain({work,
                       work,
                       work,
                       conditional(Kind::loop),
                       {child(), 3},
                       work,
                       work,
                       work,
                       conditional(Kind::branch),
                       {child(), 8}});
  for (runtime::OpNode& op : ops) op.dependencies.clear();
  ops[1].dependencies = {0};
  ops[6].dependencies = {2};
  ops[7].dependencies = {5};
  passes::run_op_passes(ops);
  static_cast<void>(rig->queue->instantiate(ops));
  // A body is no node, so the later ops stand one place earlier.
  EXPECT_THAT(driver->take_plain_edges(),
              ElementsAre("0>1", "1>3", "2>3", "3>4", "3>5", "4>6", "3>7", "5>7", "6>7"));
}

TEST_F(FakeDriverTest, ALibraryCallOnAnOldDriverNamesTheVersionThatItNeeds) {
  open({.version = 12020});
  EXPECT_THAT(
      error_of([&] { (void)rig->backend->prepare({.node = "product"}); }).message(),
      HasSubstr("'product': a library call needs the driver of CUDA 12.3 or later, and this one is 12.2"));
}

TEST_F(FakeDriverTest, HotPathsMakeNoCallThatTheyCanSpare) {
  driver.emplace();
  void* context = driver->create_context();
  driver->push_context(context);
  rig.emplace(cuda::open_backend({.context = context}));
  const Span x = rig->words({0});
  const auto graph = rig->instantiate({rig->add(x, 1)});
  const Op changed = rig->add(x, 2);
  graph->launch({});
  rig->sync();
  const auto calls_of = [&](const std::function<void()>& call) {
    driver->take_calls();
    call();
    auto calls = driver->take_calls();
    calls.erase("cuCtxGetCurrent");
    return calls;
  };
  EXPECT_THAT(calls_of([&] {
                update(*graph, {{0, changed}});
              }),
              ElementsAre(Pair("cuGraphExecKernelNodeSetParams", 1)));
  EXPECT_THAT(calls_of([&] { graph->launch({}); }), ElementsAre(Pair("cuGraphLaunch", 1)));
  EXPECT_THAT(calls_of([&] { rig->sync(); }),
              ElementsAre(Pair("cuEventRecord", 1), Pair("cuEventSynchronize", 1),
                          Pair("cuThreadExchangeStreamCaptureMode", 2)));
  EXPECT_THAT(calls_of([&] { rig->sync(); }), IsEmpty());
}

TEST_F(FakeDriverTest, InnerNodesFallBackOnOneWholeGraphUpdateThatKeepsEarlierChanges) {
  open({.addresses_inner_nodes = false});
  const Span x = rig->words({0, 0});
  const auto graph =
      rig->instantiate({fill(x, 1), rig->add(x, 1), child(), {fill(x, 2), 2}, {rig->add(x, 2), 2}});
  update(*graph, {{0, fill(x, 7)}, {1, disabled(rig->add(x, 0))}});
  driver->take_calls();
  update(*graph, {{3, fill(x, 8)}, {4, disabled(rig->add(x, 0))}});
  EXPECT_THAT(driver->take_calls(), Contains(Pair("cuGraphExecUpdate", 1)));
  graph->launch({});
  EXPECT_THAT(driver->last_launch(), ElementsAre("kernel fill 8 with 7", "off", "kernel fill 8 with 8",
                                                 "kernel hotgraph_disabled<<<1, 1, 0>>>"));

  update(*graph, {{4, rig->add(slice(x, 1, 1), 9)}});
  graph->launch({});
  EXPECT_EQ(driver->last_launch()[3], "kernel add<<<1, 1, 0>>> [8+4] 09000000");
}

TEST_F(FakeDriverTest, AFailedRollbackIsANoteAndIsFatal) {
  open();
  const Span x = rig->words({0});
  const auto graph = rig->instantiate({fill(x, 1), fill(x, 2)});
  driver->inject({.function = "cuGraphExecKernelNodeSetParams", .skip = 1, .times = 2});
  const Error first = error_of([&] { update(*graph, {{0, fill(x, 3)}, {1, fill(x, 4)}}); });
  EXPECT_TRUE(first.fatal());
  EXPECT_THAT(first.message(), HasSubstr("updating node 'op1'"));
  EXPECT_THAT(first.notes(), ElementsAre(HasSubstr("could not be undone: updating node 'op0'")));

  const Error later = error_of([&] { graph->launch({}); });
  EXPECT_TRUE(later.fatal());
  EXPECT_STREQ(later.what(), first.what());
}

TEST_F(FakeDriverTest, AStickyErrorRepeatsWithNoFurtherDriverCall) {
  open();
  const auto graph = rig->instantiate({});
  driver->inject({.function = "cuGraphLaunch", .status = CUDA_ERROR_ILLEGAL_ADDRESS});
  const Error first = error_of([&] { graph->launch({}); });
  EXPECT_TRUE(first.fatal());
  driver->take_calls();
  EXPECT_STREQ(error_of([&] { rig->sync(); }).what(), first.what());
  EXPECT_STREQ(error_of([&] { static_cast<void>(rig->words({0})); }).what(), first.what());
  EXPECT_THAT(driver->take_calls(), IsEmpty());
}

TEST_F(FakeDriverTest, AFailedContextRestoreIsANoteOrElseAWarning) {
  open();
  const auto graph = rig->instantiate({});
  driver->inject({.function = "cuGraphLaunch"});
  driver->inject({.function = "cuCtxSetCurrent", .skip = 1});
  EXPECT_THAT(error_of([&] { graph->launch({}); }).notes(), ElementsAre(HasSubstr("restoring the caller's")));

  driver->pop_context();
  driver->inject({.function = "cuCtxSetCurrent", .skip = 1});
  graph->launch({});
  EXPECT_THAT(warnings.take(), ElementsAre(HasSubstr("restoring the caller's")));
}

TEST(CleanupTest, AFailedFreeIsAWarningExceptAtDriverShutdown) {
  for (const CUresult status : {CUDA_ERROR_UNKNOWN, CUDA_ERROR_DEINITIALIZED}) {
    FakeDriver driver;
    Warnings warnings;
    driver.inject({.function = "cuMemFreeHost", .status = status, .thread = {}});
    cuda::open_backend({.on_warning = warnings.handler()})->allocate("x", MemoryKind::pinned, 1).reset();
    EXPECT_THAT(driver.leaks(), ElementsAre("pinned memory"));
    EXPECT_EQ(warnings.take(), std::vector<std::string>(status == CUDA_ERROR_UNKNOWN ? 1 : 0,
                                                        "freeing memory failed: CUDA error 999"));
  }
}

TEST_F(FakeDriverTest, StreamsOfAnyContextWorkAndNoContextChanges) {
  open();
  const auto graph = rig->instantiate({});
  EXPECT_THAT(error_of([&] { graph->launch(Stream::legacy()); }).message(),
              HasSubstr("this thread has none"));
  void* first = driver->create_context();
  void* second = driver->create_context();
  driver->push_context(first);
  driver->push_context(second);
  for (const Stream stream : {Stream{}, Stream::per_thread(), Stream{driver->create_stream(first)}})
    graph->launch(stream);
  EXPECT_THAT(error_of([&] { graph->launch(Stream{driver->create_stream(first, true)}); }).message(),
              HasSubstr("being captured"));
  EXPECT_THAT(driver->context_stack(), ElementsAre(first, second));
}

TEST_F(FakeDriverTest, NothingIsLeftInAnAdoptedContextOnceTheBackendIsGone) {
  driver.emplace();
  rig.emplace(cuda::open_backend({.context = driver->create_context()}));
  rig->instantiate({rig->add(rig->words({0}), 1)})->launch({});
  rig.reset();
  EXPECT_THAT(driver->live_objects(), IsEmpty());
}

TEST_F(FakeDriverTest, AnAllocationWaitsForWhatWasJustDropped) {
  open({.memory_bytes = 1 << 20});
  for (int round = 0; round < 20; ++round)
    rig->backend->allocate("most", MemoryKind::device, 3 << 18).reset();
  const auto held = rig->backend->allocate("most", MemoryKind::device, 3 << 18);
  EXPECT_THAT(
      error_of([&] { rig->backend->allocate("more", MemoryKind::device, 1 << 19).reset(); }).message(),
      AllOf(HasSubstr("524288 bytes of device memory for 'more'"), HasSubstr("out of memory")));
}

TEST_F(FakeDriverTest, FreesWaitForAnIdleContextUntilTooManyPileUp) {
  open();
  const auto allocations = [&] { return std::ranges::count(driver->live_objects(), "managed memory"); };
  const auto allocate_and_drop = [&] { rig->backend->allocate("x", MemoryKind::managed, 1).reset(); };
  const auto other_backend = cuda::open_backend({});
  driver->pause();
  other_backend->create_queue()->run("held", host([] {}));
  allocate_and_drop();
  EXPECT_FALSE(runtime::finish_cleanup(std::chrono::milliseconds{20}));
  EXPECT_EQ(allocations(), 1);
  for (int round = 0; round < 5000; ++round) allocate_and_drop();
  EXPECT_TRUE(eventually([&] { return allocations() < 1000; }));
}

TEST_F(FakeDriverTest, ADescriptorThatAnUpdateReplacesLivesAsLongAsItsLaunch) {
  open();
  const Span x = rig->words({0});
  const auto with_new_descriptor = [&] {
    Op op = rig->add(x, 1);
    std::get<runtime::KernelOp>(op.work).descriptors = {
        std::make_shared<runtime::Descriptor>(runtime::DescriptorRequest{})};
    return op;
  };
  const auto graph = rig->instantiate({with_new_descriptor()});
  const std::weak_ptr<const void> first =
      std::get<runtime::KernelOp>(graph->graph()[0].op.work).descriptors[0];
  driver->pause();
  graph->launch({});
  update(*graph, {{0, with_new_descriptor()}});
  EXPECT_FALSE(first.expired());
  driver->resume();
  EXPECT_TRUE(eventually([&] { return first.expired(); }));
}

TEST_F(FakeDriverTest, TheFirstWriteAfterAFailureKeepsItsStagingUntilItIsCopied) {
  open();
  const Words ones(std::size_t{1} << 18, 1);  // A whole block of staging.
  const Words twos(ones.size(), 2);
  const Span x = rig->words(twos);
  const Span y = rig->words(twos);
  rig->queue->run("failing", host([] { throw std::runtime_error("no"); }));
  EXPECT_THROW(rig->sync(), Error);

  // The queue lets host nodes run again, and then copies. Stop between the two, until hotgraph has seen it.
  driver->pause();
  rig->write(x, ones);
  driver->step();
  const auto polls = std::make_shared<std::atomic<int>>();
  runtime::clean_up(runtime::CleanupThread::fast, [polls] { return ++*polls == 3; });
  ASSERT_TRUE(eventually([&] { return *polls == 3; }));

  // Enough to take every block that counts as free.
  for (int k = 0; k < 4; ++k) rig->write(y, twos);
  driver->resume();
  EXPECT_EQ(rig->read(x).front(), 1);
}

TEST_F(FakeDriverTest, AStreamOfWritesReusesItsStaging) {
  open();
  const Words values(10000, 3);
  const Span x = rig->words(values);
  driver->take_calls();
  for (int round = 0; round < 500; ++round) {
    rig->write(x, values);
    if (round % 10 == 0) rig->sync();
  }
  EXPECT_LE(driver->take_calls()["cuMemHostAlloc"], 1);
  EXPECT_EQ(rig->read(x), values);
}

}  // namespace
}  // namespace hotgraph::test
