#include "runtime/api/relay_queue.hpp"

#include <atomic>

#include "runtime/api/failures.hpp"
#include "tests/runtime/backends/backend_test.hpp"

namespace hotgraph::test {
namespace {

Op locking(std::function<void()> body) {
  Op op = host(std::move(body));
  std::get<runtime::HostOp>(op.work).takes_locks = true;
  return op;
}

/// The CUDA backend's queues are relays already.
class RelayTest : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (GetParam() != "cpu") return;
    device = rig->queue;
    rig->queue = runtime::make_relay_queue(
        {device, [backend = rig->backend] { return backend->create_event(); }, [] {}});
  }

  void TearDown() override {
    device.reset();
    BackendTest::TearDown();
  }

  /// Appends the first word of pinned memory to `seen`, and doubles it.
  Op note_and_double(const Span& word) {
    return locking([this, word] {
      auto& value = *reinterpret_cast<std::uint32_t*>(word.address());
      seen.push_back(value);
      value *= 2;
    });
  }

  std::shared_ptr<runtime::Queue> device;
  Words seen;
};
HOTGRAPH_TEST_ON(RelayTest, "cpu", "cuda");

TEST_P(RelayTest, AnEndDropsTheLaunchesQueuedBeforeItsReportAndEachShowsInTheFaultRecord) {
  const Span record = rig->words(Words(sizeof(runtime::FaultRecord) / 4), MemoryKind::pinned);
  const Span halted{record.memory, offsetof(runtime::FaultRecord, halted), 4};
  const Span x = rig->words({0});
  const Span flags = rig->words({9, 9, 9, 9});
  rig->queue->failures().watch(record.memory);
  Latch latch;
  Op source = host([calls = std::make_shared<int>(), hold = latch.holder()] {
    if (++*calls != 2) return;
    hold();
    throw EndOfRun{};
  });
  std::get<runtime::HostOp>(source.work).may_end = true;
  const auto executable = rig->instantiate({rig->add(x, 1), source, rig->add(x, 10)});
  const auto launch = [&](std::size_t number) {
    executable->launch({});
    const Span flag{flags.memory, 4 * number, 4};
    rig->queue->run("flag", {runtime::CopyOp{MemoryKind::pinned, MemoryKind::device, halted, flag}, true});
  };

  launch(0);
  launch(1);
  const auto fence = rig->queue->fence();
  launch(2);
  latch.open();
  EXPECT_THROW(fence->wait(), EndOfRun);
  launch(3);

  EXPECT_EQ(rig->read(x), Words{11 + 1 + 11});
  EXPECT_EQ(rig->read(flags), (Words{0, 1, 1, 0}));
}

TEST_P(RelayTest, CallbacksKeepTheirPlacesAmongChildrenAndConditionals) {
  const Span x = rig->words({0}, MemoryKind::pinned);
  const Span on = rig->words({1});
  const auto executable = rig->instantiate({note_and_double(x),
                                            rig->add(x, 1),
                                            child(),
                                            {rig->add(x, 2), 2},
                                            {child(), 2},
                                            {note_and_double(x), 4},
                                            {rig->add(x, 4), 4},
                                            {rig->add(x, 10), 2},
                                            rig->decide(9, on),
                                            conditional(runtime::ConditionalOp::Kind::branch),
                                            {child(), 9},
                                            {rig->add(x, 100), 10},
                                            note_and_double(x),
                                            note_and_double(x)});
  executable->launch({});
  update(*executable, {{8, rig->decide(9, rig->words({0}))}, {6, rig->add(x, 5)}});
  executable->launch({});

  EXPECT_EQ(rig->read(x), Words{4 * (2 * (2 * 480 + 3) + 15)});
  EXPECT_EQ(seen, (Words{0, 3, 120, 240, 480, 963, 1941, 3882}));
  EXPECT_EQ(executable->instantiations(), 1);
}

TEST_P(RelayTest, CallsDoNotWaitForACallbackAndTakeEffectInOrder) {
  Latch latch;
  const Span x = rig->words({1}, MemoryKind::pinned);
  auto executable = rig->instantiate({locking(latch.holder()), rig->add(x, 1), note_and_double(x)});
  executable->launch({});
  update(*executable, {{1, rig->add(x, 10)}});
  executable->launch({});
  rig->write(x, {100});
  rig->queue->run("lone", rig->add(x, 5));
  update(*executable, {{2, disabled(note_and_double(x))}});
  executable->launch({});
  executable.reset();
  const auto fence = rig->queue->fence();

  EXPECT_FALSE(rig->queue->flush(std::chrono::milliseconds{0}));
  EXPECT_TRUE(latch.open());
  fence->wait();
  EXPECT_EQ(seen, (Words{2, 14}));
  EXPECT_EQ(rig->read(x), Words{115});
}

TEST_P(RelayTest, TheDeviceIsIdleWhileACallbackWaits) {
  if (!device) GTEST_SKIP() << "the GPU's own queue is out of reach; Python's tests show this there";
  Latch latch;
  const Span x = rig->words({0});
  rig->instantiate({rig->add(x, 1), locking(latch.holder()), rig->add(x, 2)})->launch({});
  latch.await_arrival();

  device->fence()->wait();

  EXPECT_TRUE(latch.open());
  EXPECT_EQ(rig->read(x), Words{3});
}

TEST_P(RelayTest, AFailureComesAtTheFenceAndHaltsCallbacksOfBothKinds) {
  const Span x = rig->words({1}, MemoryKind::pinned);
  std::atomic<int> plain_calls = 0;
  const auto fail = [] { throw std::runtime_error{"too hot"}; };
  for (const Op& failing : {locking(fail), host(fail)}) {
    rig->instantiate({failing, note_and_double(x), host([&] { ++plain_calls; }), rig->add(x, 1)})->launch({});
    EXPECT_THAT([&] { rig->sync(); }, throws<LaunchError>("too hot"));
  }
  rig->queue->run("lone", note_and_double(x));
  rig->sync();

  EXPECT_EQ(seen, Words{3});
  EXPECT_EQ(plain_calls, 0);
}

TEST_P(RelayTest, ACallbackThatTakesLocksReplacesAPlainOneByInstantiatingAgain) {
  const Span x = rig->words({0}, MemoryKind::pinned);
  const auto executable = rig->instantiate({rig->add(x, 1), host([] {})});
  executable->launch({});

  EXPECT_TRUE(update(*executable, {{1, note_and_double(x)}, {0, rig->add(x, 2)}}));
  executable->launch({});
  update(*executable, {{1, host([] {})}});
  executable->launch({});
  EXPECT_FALSE(update(*executable, {{1, note_and_double(x)}}));
  executable->launch({});

  rig->sync();
  EXPECT_EQ(seen, (Words{3, 10}));
  EXPECT_EQ(executable->instantiations(), 2);
}

TEST_P(RelayTest, AGraphWithNoSuchCallbackWaitsItsTurn) {
  const Span x = rig->words({1}, MemoryKind::pinned);
  const auto plain = rig->instantiate({rig->add(x, 1)});
  const auto split = rig->instantiate({note_and_double(x)});
  for (int round = 0; round < 3; ++round) {
    split->launch({});
    plain->launch({});
  }
  EXPECT_EQ(rig->read(x), Words{15});
}

}  // namespace
}  // namespace hotgraph::test
