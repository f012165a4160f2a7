#include "runtime/support/thread_pool.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>
#include <string>
#include <vector>

namespace hotgraph {
namespace {

TEST(ParallelFor, CallsEachIndexOnceEvenWhenItIsNested) {
  for (const std::size_t count : {0, 1, 50}) {
    std::vector<int> calls(count * count);
    parallel_for(count, [&](std::size_t row) {
      parallel_for(count, [&](std::size_t column) { ++calls[row * count + column]; });
    });
    EXPECT_THAT(calls, testing::Each(1));
  }
}

TEST(ParallelFor, FinishesAllCallsAndThenThrowsForTheLowestIndex) {
  std::atomic<int> calls = 0;
  const auto run = [&] {
    parallel_for(100, [&](std::size_t index) {
      ++calls;
      if (index % 10 == 7) throw std::runtime_error(std::to_string(index));
    });
  };
  EXPECT_THAT(run, testing::ThrowsMessage<std::runtime_error>(testing::StrEq("7")));
  EXPECT_EQ(calls, 100);
}

}  // namespace
}  // namespace hotgraph
