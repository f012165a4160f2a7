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

/// `HOTGRAPH_NVCC`, else the nvcc of the toolkit's release, of another toolkit or on the `PATH`. Empty when
/// there is none.
[[nodiscard]] std::filesystem::path find_nvcc(const Toolkit& toolkit);

struct NvvmFiles {
  std::filesystem::path library{};
  std::filesystem::path libdevice{};
};

/// `HOTGRAPH_NVVM` overrides the search for the library. What was not found is empty.
[[nodiscard]] NvvmFiles find_nvvm(const Toolkit& toolkit);

/// A file's path, size and time, for cache keys.
[[nodiscard]] std::string stamp_of(const std::filesystem::path& file);

/// The newest CUDA release that hotgraph looks for.
inline constexpr int newest_major = 19;

/// The major version in a file name such as `libnvrtc.so.13`, after following links; 0 when it has none.
[[nodiscard]] int major_of(const std::filesystem::path& library);

/// Looks at file names only, and loads nothing. `HOTGRAPH_NVRTC` and `HOTGRAPH_NVJITLINK` override the
/// search. Otherwise it takes the first toolkit whose NVRTC has a major version from 12 to `most_major`, and
/// prefers that toolkit's nvJitLink and headers.
[[nodiscard]] Toolkit find_toolkit(int most_major = newest_major);

/// Searches the same folders for a library such as `libcublas.so.13`, starting with NVRTC's. Empty when there
/// is none.
[[nodiscard]] std::string find_cuda_library(const std::string& name);

}  // namespace hotgraph::jit
