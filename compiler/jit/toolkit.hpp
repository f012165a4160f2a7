#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hotgraph::jit {

/// Where CUDA's compiler libraries and headers are. What was not found is empty.
struct Toolkit {
  std::filesystem::path nvrtc{};
  std::filesystem::path nvjitlink{};
  std::vector<std::filesystem::path> include_dirs{};
};

/// The newest CUDA release that hotgraph looks for.
inline constexpr int newest_major = 19;

/// The 13 of `libnvrtc.so.13`, or of the file that a link leads to. 0 when the name does not tell.
[[nodiscard]] int major_of(const std::filesystem::path& library);

/// Looks at file names only, and loads nothing. `HOTGRAPH_NVRTC` and `HOTGRAPH_NVJITLINK` name a library
/// outright; otherwise the first toolkit with NVRTC 12 to `most_major` wins, and supplies the rest if it can.
[[nodiscard]] Toolkit find_toolkit(int most_major = newest_major);

/// The file with a name like `libcublas.so.13` in the same places, beside NVRTC first; empty when there is
/// none.
[[nodiscard]] std::string find_cuda_library(const std::string& name);

}  // namespace hotgraph::jit
