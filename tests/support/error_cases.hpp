#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <string>

#include "runtime/support/files.hpp"

namespace hotgraph {

/// In a file of cases, each is a line `=== TITLE`, the pipeline, a line `==>`, and the exact output.
inline void expect_error_cases(const std::string& file,
                               const std::function<std::string(const std::string&)>& errors_of) {
  const std::string cases = read_file(file);
  ASSERT_THAT(cases, testing::StartsWith("=== "));
  for (std::size_t title = 0; title < cases.size();) {
    const std::size_t pipeline = cases.find('\n', title) + 1;
    const std::size_t arrow = cases.find("==>\n", pipeline);
    ASSERT_NE(arrow, std::string::npos);
    const std::size_t output = arrow + 4;
    const std::size_t end = std::min(cases.find("\n=== ", output), cases.size() - 1);

    SCOPED_TRACE(cases.substr(title, pipeline - title));
    const std::string errors = errors_of(cases.substr(pipeline, arrow - pipeline));
    EXPECT_NE(errors, "");
    EXPECT_EQ(errors, cases.substr(output, end - output));
    title = end + 1;
  }
}

}  // namespace hotgraph
