#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>

#include "compiler/jit/toolkit.hpp"
#include "runtime/api/cleanup.hpp"
#include "runtime/cpu/cpu_backend.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "tests/runtime/backends/support/rig.hpp"

namespace hotgraph::test {

inline std::shared_ptr<runtime::Backend> open_backend(const std::string& name,
                                                      const WarningHandler& on_warning) {
  return name == "cpu"
             ? cpu::open_backend(on_warning)
             : cuda::open_backend({.on_warning = on_warning, .find_library = jit::find_cuda_library});
}

/// Runs on the backend that its parameter names, and expects no warning.
class BackendTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") {
      const std::string problem = cuda::probe_driver().problem;
      if (!problem.empty()) GTEST_SKIP() << problem;
      // Creating the context again for each test would take most of the time.
      static const auto keeps_the_context = cuda::open_backend({});
    }
    rig.emplace(open_backend(GetParam(), warnings.handler()));
  }

  void TearDown() override {
    rig.reset();
    EXPECT_TRUE(runtime::finish_cleanup(std::chrono::seconds{20}));
    EXPECT_THAT(warnings.take(), testing::IsEmpty());
  }

  Warnings warnings;
  std::optional<Rig> rig;
};

template <class Exception>
auto throws(const std::string& text) {
  return testing::ThrowsMessage<Exception>(testing::HasSubstr(text));
}

}  // namespace hotgraph::test

#define HOTGRAPH_TEST_ON(suite, ...)                                \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values(__VA_ARGS__), \
                           [](const auto& instance) { return instance.param; })
