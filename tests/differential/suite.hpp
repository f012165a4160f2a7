#pragma once

#include <functional>
#include <string>
#include <vector>

#include "hotgraph/engine.hpp"
#include "runtime/api/device.hpp"
#include "tests/differential/answers.hpp"

namespace hotgraph::differential {

/// A stretch of a kernel's output that is compared as one.
struct Case {
  std::string name{};  ///< Its key in the recording; one word.
  std::string description{};
  std::size_t words{};
  Tolerance tolerance{};
  std::vector<std::size_t> inputs{};  ///< Where in `Suite::input` each operand's values start, for messages.
};

/// A launch of `kernel(const uint64_t* input, uint64_t* output)`. The output starts as zeros, and holds the
/// cases in order, then `scratch_words`.
struct Trial {
  std::string kernel{};
  Dim3 grid{};
  Dim3 block{};
  std::uint32_t shared_bytes{};
  bool cooperative{};
  std::vector<Case> cases{};
  std::size_t scratch_words{};
};

struct Suite {
  std::string name{};
  runtime::Image ptx{};
  Words input{};
  std::vector<Trial> trials{};
  /// For results that differ between GPUs, the one that the interpreter follows: 90 for sm_90. Any other
  /// counts as no GPU.
  int architecture = 0;
  /// If set, it gives each case's answer on that backend, and the trials are not launched.
  std::function<Answers(Backend)> ask{};
};

/// Fails the test for each case where the interpreter is not within tolerance of the GPU, which runs the
/// same PTX. With no GPU, it compares with `recordings/NAME.txt`, or with that file in the folder
/// `HOTGRAPH_REPLAY`. When `HOTGRAPH_RECORD` names a folder, the GPU's answers are written there, and in
/// full, beside the PTX, to its sub-folder `full`.
void expect_same_as_gpu(const Suite& suite);

/// A file of this folder.
[[nodiscard]] std::string read_test_file(const std::string& name);

}  // namespace hotgraph::differential
