#include <cstdlib>
#include <filesystem>

#include "hotgraph/hotgraph.hpp"
#include "tests/support/error_cases.hpp"

namespace hotgraph {
namespace {

namespace fs = std::filesystem;

/// What `check` says of a pipeline in a folder that also holds `kernels.cu`.
std::string errors_of(const std::string& text) {
  write_file("p.yaml", {text});
  try {
    Engine{{.backend = Backend::cpu}}.check_file("p.yaml");
  } catch (const PipelineError& error) {
    return error.what();
  }
  return {};
}

TEST(PlanDiagnostics, EachBadPipelineGivesExactlyItsErrors) {
  const fs::path before = fs::current_path();
  std::string folder = (fs::temp_directory_path() / "hotgraph-test-XXXXXX").string();
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  fs::current_path(folder);
  fs::copy(HOTGRAPH_SOURCE_DIR "/tests/compiler/passes/kernels.cu", ".");

  expect_error_cases(HOTGRAPH_SOURCE_DIR "/tests/compiler/passes/diagnostics.txt", errors_of);
  fs::current_path(before);
  fs::remove_all(folder);
}

}  // namespace
}  // namespace hotgraph
