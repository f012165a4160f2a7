#include "runtime/support/background_task.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <thread>

namespace hotgraph::runtime {
namespace {

std::atomic<bool> is_in_use = false;

void use_a_library() {
  // As a library does when it is loaded.
  std::atexit([] { std::_Exit(is_in_use ? 1 : 0); });
  is_in_use = true;
  std::this_thread::sleep_for(std::chrono::milliseconds{300});
  is_in_use = false;
}

void exit_while_a_task_uses_a_library() {
  std::thread{[] {
    static_cast<void>(start_in_background(use_a_library));
    std::this_thread::sleep_for(std::chrono::minutes{1});
  }}.detach();
  for (int waits = 0; !is_in_use && waits < 10'000; ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  std::exit(2);
}

TEST(BackgroundTaskDeathTest, ExitWaitsForItBeforeAnyHandlerRuns) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_while_a_task_uses_a_library(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace hotgraph::runtime
