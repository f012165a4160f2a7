#include <array>
#include <cstring>
#include <thread>

#include "tests/runtime/backends/backend_test.hpp"
#include "tests/runtime/backends/support/caller.hpp"

namespace hotgraph::test {
namespace {

using testing::HasSubstr;
using testing::Optional;

constexpr const char* cluster_ptx = R"(.version 7.8
.target sm_90
.address_size 64
.visible .entry any_cluster(.param .u64 word, .param .u32 unused) {
  .reg .b32 %size; .reg .b64 %at;
  ld.param.u64 %at, [word]; mov.u32 %size, %cluster_nctarank; st.u32 [%at], %size; ret;
}
.visible .entry cluster_of_four(.param .u64 word, .param .u32 unused) .explicitcluster .reqnctapercluster 4, 1, 1 {
  .reg .b32 %size; .reg .b64 %at;
  ld.param.u64 %at, [word]; mov.u32 %size, %cluster_nctarank; st.u32 [%at], %size; ret;
})";

class CudaTest : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (!IsSkipped()) driver = caller.emplace().driver;
  }

  void ok(CUresult status) const { caller->ok(status); }

  /// Checks that a launch runs after the earlier work of `stream` and before its later work.
  void expect_ordered_on(Stream stream) {
    const Span x = rig->words({0}, MemoryKind::pinned);
    const auto graph = rig->instantiate({rig->call("multiply", x, 10)});
    rig->sync();
    auto* const word = reinterpret_cast<std::uint32_t*>(x.address());
    const CUhostFn add_one_slowly = [](void* at) {
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
      ++*static_cast<std::uint32_t*>(at);
    };
    auto* const native = static_cast<CUstream>(stream.native);
    CUcontext before = caller->current();
    ok(driver->cuLaunchHostFunc(native, add_one_slowly, word));
    rig->queue->run("slow", host([] { std::this_thread::sleep_for(std::chrono::milliseconds{5}); }));
    graph->launch(stream);
    EXPECT_EQ(caller->current(), before);
    ok(driver->cuStreamSynchronize(native));
    EXPECT_EQ(*word, 10);
  }

  void expect_ordered_on_every_stream() {
    CUstream stream{};
    ok(driver->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    for (const Stream each : {Stream{stream}, Stream{}, Stream::legacy(), Stream::per_thread()})
      expect_ordered_on(each);
    ok(driver->cuStreamDestroy(stream));
  }

  /// In the current context.
  [[nodiscard]] Span allocate_from_pool(std::size_t bytes) const {
    CUdeviceptr pointer{};
    ok(caller->library.find<PFN_cuMemAllocAsync_v11020>("cuMemAllocAsync")(&pointer, bytes, nullptr));
    ok(driver->cuStreamSynchronize(nullptr));
    const auto release = [free = driver->cuMemFree, pointer](const void*) {
      EXPECT_EQ(free(pointer), CUDA_SUCCESS);
    };
    return {rig->backend->adopt_memory("pooled", reinterpret_cast<void*>(pointer), bytes, MemoryKind::device,
                                       {nullptr, release}),
            0, bytes};
  }

  std::optional<Caller> caller;
  std::shared_ptr<const cuda::Driver> driver;
};
HOTGRAPH_TEST_ON(CudaTest, "cuda");

TEST_P(CudaTest, ADefaultStreamNeedsACurrentContext) {
  EXPECT_THAT([&] { rig->instantiate({})->launch(Stream{}); }, throws<InputError>("this thread has none"));
  EXPECT_EQ(caller->current(), nullptr);
}

TEST_P(CudaTest, LaunchesKeepTheOrderOfTheCallersStreams) {
  caller->enter_primary_context();
  expect_ordered_on_every_stream();
}

TEST_P(CudaTest, LaunchesKeepTheOrderOfAnotherContextsStreams) {
  caller->enter_own_context();
  expect_ordered_on_every_stream();
  EXPECT_THAT([&] { rig->backend->create_event()->record(Stream{}); },
              throws<InputError>("its own CUDA context"));
}

TEST_P(CudaTest, AnAdoptedContextIsUsedAndLeftAlive) {
  CUcontext context = caller->enter_own_context();
  ok(driver->cuCtxSetCurrent(nullptr));
  {
    const Rig adopting{cuda::open_backend({.context = context, .on_warning = warnings.handler()})};
    const Span x = adopting.words({1});
    adopting.instantiate({adopting.add(x, 2)})->launch({});
    EXPECT_EQ(adopting.read(x), Words{3});
    EXPECT_EQ(caller->current(), nullptr);
  }
  ok(driver->cuCtxSetCurrent(context));
  EXPECT_EQ(driver->cuStreamSynchronize(nullptr), CUDA_SUCCESS);
}

TEST_P(CudaTest, TheCallersMemoryIsCheckedAndRebindsInPlace) {
  caller->enter_primary_context();
  CUdeviceptr pointer{};
  ok(driver->cuMemAlloc(&pointer, 1024));
  auto* const address = reinterpret_cast<std::byte*>(pointer);
  const auto adopt = [&](void* at, std::size_t bytes, std::shared_ptr<const void> owner = {}) {
    return rig->backend->adopt_memory("bound", at, bytes, MemoryKind::device, std::move(owner));
  };
  Words pageable(4);
  EXPECT_THAT([&] { return adopt(pageable.data(), 16); },
              throws<InputError>("not device, pinned or managed"));
  EXPECT_THAT([&] { return adopt(address + 1000, 25); }, throws<InputError>("ends after 24 of the 25 bytes"));
  for (const MemoryKind kind : {MemoryKind::device, MemoryKind::pinned, MemoryKind::managed}) {
    const Span memory = rig->words({0, 0}, kind);
    EXPECT_EQ(adopt(memory.address(), 8)->kind(), kind);
  }

  const auto release = [free = driver->cuMemFree, pointer](const void*) {
    EXPECT_EQ(free(pointer), CUDA_SUCCESS);
  };
  const Span bound{adopt(address + 16, 8, {nullptr, release}), 0, 8};
  const Span ours = rig->words({0, 0});
  const Span result = rig->words({0, 0});
  const auto graph = rig->instantiate({fill(ours, 1), copy(ours, result)});
  for (const auto& [source, value] : {std::pair{bound, 2U}, {ours, 3U}}) {
    update(*graph, {{0, fill(source, value)}, {1, copy(source, result)}});
    graph->launch({});
    EXPECT_EQ(rig->read(result), Words(2, value));
  }
}

TEST_P(CudaTest, ACopyCanMoveToTheCallersPooledMemoryAndBack) {
  caller->enter_primary_context();
  const Span pooled = allocate_from_pool(4);
  rig->write(pooled, {7});
  const Span variable{rig->module->find_variable("bias"), 0, 4};
  rig->write(variable, {8});
  const Span x = rig->words({0});
  const Op off = disabled(copy(x, x));
  const auto graph = rig->instantiate({fill(x, 0), off});
  for (const auto& [op, expected] :
       {std::pair{copy(pooled, x), 7U}, {off, 0U}, {copy(pooled, x), 7U}, {copy(variable, x), 8U}}) {
    update(*graph, {{1, op}});
    graph->launch({});
    EXPECT_EQ(rig->read(x), Words{expected});
  }
}

TEST_P(CudaTest, ACopyOfPooledMemoryTogglesInPlaceAndIsRightAtEveryOffset) {
  caller->enter_primary_context();
  Words source(300);
  for (std::uint32_t at = 0; at < source.size(); ++at) source[at] = (at + 1) * 0x9E3779B1U;
  const Span from = allocate_from_pool(4 * source.size());
  rig->write(from, source);
  for (const MemoryKind kind : {MemoryKind::device, MemoryKind::pinned}) {
    const Span to = rig->words(Words(source.size()), kind);
    const auto graph = rig->instantiate({fill(to, 0), disabled(copy(from, to))});
    for (std::size_t offsets = 0; offsets < 17 * 17; ++offsets) {
      const std::size_t bytes = std::array{1, 15, 16, 33, 1111}[offsets % 5];
      const Op op = copy({from.memory, offsets / 17, bytes}, {to.memory, offsets % 17, bytes});
      update(*graph, {{1, op}});
      graph->launch({});
      Words expected(source.size());
      std::memcpy(reinterpret_cast<char*>(expected.data()) + offsets % 17,
                  reinterpret_cast<const char*>(source.data()) + offsets / 17, bytes);
      ASSERT_EQ(rig->read(to), expected) << offsets;
      update(*graph, {{1, disabled(op)}});
      graph->launch({});
      ASSERT_EQ(rig->read(to), Words(source.size()));
    }
    EXPECT_EQ(graph->instantiations(), 1);
  }
}

TEST_P(CudaTest, OrderCarriesThroughDisabledFills) {
  constexpr std::size_t count = std::size_t{1} << 24;
  const Span ones = rig->words(Words(count, 1));
  const Span x = rig->words(Words(count));
  const Span last = slice(x, count - 1, 1);
  const Op off = disabled(fill(x, 5));
  const auto graph = rig->instantiate({copy(ones, x), off, off, rig->add(last, 1)});
  for (int launch = 0; launch < 20; ++launch) {
    graph->launch({});
    ASSERT_EQ(rig->read(last), Words{2});
  }
}

TEST_P(CudaTest, AnUpdatedFillIsRightAtEveryLaunchOffsetAndWidth) {
  constexpr std::uint32_t pattern = 0x91A23C07;
  const Span x = rig->words(Words(100020));
  const auto graph = rig->instantiate({fill(x, 0), fill({x.memory, 10, 32}, pattern, 2)});
  for (const std::uint32_t width : {2, 1, 4}) {
    for (const std::size_t count : {200001 * 2 / width, 1U, 16 / width, 37U}) {
      for (const std::size_t offset : {5 * width, 0U, width, 16 - width}) {
        update(*graph, {{1, fill({x.memory, offset, count * width}, pattern, width)}});
        Words expected(x.bytes / 4);
        for (std::size_t at = 0; at < count; ++at)
          std::memcpy(reinterpret_cast<char*>(expected.data()) + offset + at * width, &pattern, width);
        for (int launch = 0; launch < 3; ++launch) {
          graph->launch({});
          ASSERT_TRUE(rig->read(x) == expected)
              << count << " of " << width << " bytes at " << offset << ", launch " << launch;
        }
      }
    }
  }
}

TEST_P(CudaTest, LosingACompiledClusterSizeSaysThatItInstantiatedAgain) {
  if (rig->backend->device().architecture < 90) GTEST_SKIP() << "clusters need sm_90";
  const auto module = rig->backend->load({{runtime::Image::Format::ptx, "clusters", cluster_ptx}});
  const Span x = rig->words({0});
  Op op = kernel(module->find_kernel("cluster_of_four", pointer_and_word), x, 0);
  as_kernel(op).grid = {8};
  const auto graph = rig->instantiate({op});
  as_kernel(op).kernel = module->find_kernel("any_cluster", pointer_and_word);
  EXPECT_THAT(update(*graph, {{0, op}}).value().reason, HasSubstr("__cluster_dims__"));
  graph->launch({});
  EXPECT_EQ(rig->read(x), Words{1});
  EXPECT_FALSE(update(*graph, {{0, disabled(op)}}));
}

TEST_P(CudaTest, TheCallersKernelAndEventRunInAGraph) {
  caller->enter_primary_context();
  CUmodule module{};
  CUfunction function{};
  CUevent native{};
  ok(driver->cuModuleLoadDataEx(&module, arithmetic_ptx().bytes.c_str(), 0, nullptr, nullptr));
  ok(driver->cuModuleGetFunction(&function, module, "add"));
  ok(driver->cuEventCreate(&native, CU_EVENT_DEFAULT));
  const auto event =
      rig->backend->adopt_event(native, std::shared_ptr<CUevent_st>{native, driver->cuEventDestroy});
  const auto add = rig->backend->adopt_kernel(function, pointer_and_word,
                                              std::shared_ptr<CUmod_st>{module, driver->cuModuleUnload});
  if (driver->version >= 12040) {
    EXPECT_THAT(
        [&] {
          return rig->backend->adopt_kernel(function, {{0, 8}}, {});
        },
        throws<InputError>("has 2 parameters"));
    EXPECT_THAT(
        [&] {
          return rig->backend->adopt_kernel(function, {{0, 8}, {8, 8}}, {});
        },
        throws<InputError>("parameter 2 has 4 bytes"));
  }

  const Span x = rig->words({1});
  const auto start = rig->backend->create_event();
  start->record(Stream::legacy());
  rig->instantiate({wait(start), kernel(add, x, 4), record(event)})->launch({});
  EXPECT_GT(event->milliseconds_since(*start), 0);
  EXPECT_EQ(rig->read(x), Words{5});
}

TEST_P(CudaTest, CuLinkMakesACubinOrExplainsWhyNot) {
  const Span x = rig->words({1});
  const runtime::Image cubin = rig->backend->link({arithmetic_ptx()});
  rig->queue->run("linked", kernel(rig->backend->load({cubin})->find_kernel("add", pointer_and_word), x, 1));
  EXPECT_EQ(rig->read(x), Words{2});
  EXPECT_THAT(
      [&] {
        return rig->backend->link({arithmetic_ptx(), arithmetic_ptx()});
      },
      throws<InputError>("ultiple definition"));
}

TEST_P(CudaTest, ClustersSurviveDisablingAndSwapping) {
  if (rig->backend->device().architecture < 90) GTEST_SKIP() << "clusters need sm_90";
  const auto module = rig->backend->load({{runtime::Image::Format::ptx, "clusters", cluster_ptx}});
  const Span x = rig->words({0});
  for (const auto& [symbol, cluster, expected] :
       {std::tuple{"any_cluster", 2U, 2U}, {"cluster_of_four", 4U, 4U}, {"cluster_of_four", 1U, 4U}}) {
    Op op = kernel(module->find_kernel(symbol, pointer_and_word), x, 0);
    as_kernel(op).grid = {8};
    as_kernel(op).cluster = {cluster};
    for (const Op& first : {op, disabled(op)}) {
      SCOPED_TRACE(testing::Message()
                   << symbol << " in clusters of " << cluster << ", enabled " << first.enabled);
      const auto graph = rig->instantiate({fill(x, 0), first});
      for (const Op& next : {op, disabled(op), op}) {
        update(*graph, {{1, next}});
        graph->launch({});
        EXPECT_EQ(rig->read(x), Words{next.enabled ? expected : 0});
      }
    }
  }
  const auto four = module->find_kernel("cluster_of_four", pointer_and_word);
  const auto any = module->find_kernel("any_cluster", pointer_and_word);
  EXPECT_THAT(four->refuse_launch({6}, {}, 0, {}, false), Optional(HasSubstr("does not divide")));
  EXPECT_THAT(four->refuse_launch({8}, {}, 0, {2}, false), Optional(HasSubstr("was compiled for")));
  EXPECT_THAT(any->refuse_launch({64}, {}, 0, {64}, false), Optional(HasSubstr("a cluster has 64 blocks")));
  EXPECT_THAT(any->refuse_launch({1000000}, {}, 0, {}, true), Optional(HasSubstr("resident")));
  EXPECT_THAT(any->refuse_launch({}, {64, 32}, 0, {}, false), Optional(HasSubstr("2048 threads")));
}

TEST_P(CudaTest, AnUpdateThatTheDriverRejectsIsUndone) {
  const Span x = rig->words({0});
  const auto graph = rig->instantiate({rig->add(x, 1), child(), {rig->add(x, 1), 1}, rig->add(x, 1)});
  Op too_wide = rig->add(x, 1);
  as_kernel(too_wide).block = {2048};
  for (const OpIndex index : {2, 3}) {
    EXPECT_THAT(
        [&] {
          update(*graph, {{0, rig->add(x, 100)}, {index, too_wide}});
        },
        throws<DeviceError>("'op" + std::to_string(index)));
    graph->launch({});
  }
  EXPECT_EQ(rig->read(x), Words{6});
}

TEST_P(CudaTest, AKernelFaultIsFatalAndRepeats) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fault = [&] {
    Op wild = rig->add(rig->words({0}), 1);
    std::ranges::fill(as_kernel(wild).arguments, std::byte{});
    rig->instantiate({wild})->launch({});
    int fatal = 0;
    for (int attempt = 0; attempt < 2; ++attempt) {
      try {
        rig->sync();
      } catch (const DeviceError& error) {
        fatal += error.fatal() && error.status() == CUDA_ERROR_ILLEGAL_ADDRESS ? 1 : 0;
      }
    }
    rig.reset();
    std::exit(fatal == 2 && runtime::finish_cleanup(std::chrono::seconds{10}) && warnings.take().empty() ? 0
                                                                                                         : 1);
  };
  EXPECT_EXIT(fault(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace hotgraph::test
