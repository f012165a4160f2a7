#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "tests/differential/suite.hpp"
#include "tests/runtime/ptx/rig/rig.hpp"

// Runs the files of kernels/, as the `// run` comments in them say.

namespace hotgraph::differential {
namespace {

Dim3 read_extents(std::istream& fields) {
  Dim3 extents;
  fields >> extents.x;
  if (fields.peek() == 'x') fields.ignore() >> extents.y;
  if (fields.peek() == 'x') fields.ignore() >> extents.z;
  return extents;
}

Trial read_trial(const std::string& comment) {
  std::istringstream fields{comment};
  Trial trial;
  fields >> trial.kernel;
  trial.grid = read_extents(fields);
  trial.block = read_extents(fields);
  Case whole{.name = trial.kernel, .description = trial.kernel};
  fields >> whole.words;
  for (std::string option; fields >> option;) {
    if (option == "cooperative") {
      trial.cooperative = true;
    } else if (option == "shared") {
      fields >> trial.shared_bytes;
    } else {
      whole.tolerance.type = ptx::parse_type(option).value();
      fields >> whole.tolerance.ulps >> whole.tolerance.absolute;
    }
  }
  trial.cases = {whole};
  return trial;
}

Suite read_suite(const std::string& name, std::vector<std::string> options = {}) {
  options.emplace_back("--device-int128");
  const std::string source = read_test_file("kernels/" + name + ".cu");
  Suite suite{name, rig::compile({read_test_file("kernels/common.cuh") + source}, {}, options).images[0],
              Words(4096)};
  if (name == "matrices") suite.architecture = 90;
  std::ranges::generate(suite.input, std::mt19937_64{});
  std::istringstream lines{source};
  constexpr std::string_view marker = "// run ";
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(marker)) suite.trials.push_back(read_trial(line.substr(marker.size())));
  }
  EXPECT_FALSE(suite.trials.empty());
  return suite;
}

class Kernels : public testing::TestWithParam<const char*> {};

TEST_P(Kernels, GiveTheResultsOfAGpu) { expect_same_as_gpu(read_suite(GetParam())); }

INSTANTIATE_TEST_SUITE_P(Files, Kernels,
                         testing::Values("classic", "calls", "maths", "halves", "cub", "groups", "random",
                                         "standard", "matrices"),
                         [](const auto& file) { return file.param; });

// A debug build inlines nothing, and keeps its variables in memory behind generic pointers.
TEST(DebugBuilds, GiveTheResultsOfAGpu) {
  for (const char* name : {"classic", "calls", "halves"}) expect_same_as_gpu(read_suite(name, {"-G"}));
}

}  // namespace
}  // namespace hotgraph::differential
