#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "hotgraph/types.hpp"

namespace hotgraph::runtime {

/// What a launch may ask for. The defaults are those of an sm_90 GPU.
struct DeviceLimits {
  std::uint32_t threads_per_block = 1024;
  Dim3 block{1024, 1024, 64};
  Dim3 grid{0x7FFFFFFF, 65535, 65535};
  std::size_t shared_bytes_per_block = 227 * 1024;  ///< Static and dynamic together, after opting in.
  std::uint32_t multiprocessors = 132;
  std::uint32_t threads_per_multiprocessor = 2048;
  std::size_t memory_bytes = std::size_t{1} << 47;
};

struct DeviceInfo {
  std::string name;
  int architecture = 0;  ///< 90 for sm_90. For the CPU backend, the `compute_XX` whose PTX it runs.
  bool concurrent_managed_access = true;
  DeviceLimits limits;
  int driver_version = 0;  ///< 12040 for CUDA 12.4; 0 for the CPU backend.
  int ordinal = 0;
};

/// Device code, as the compiler hands it to a backend.
struct Image {
  enum class Format : std::uint8_t { ptx, cubin, fatbin };

  Format format = Format::ptx;
  std::string name;  ///< Where it came from, for messages.
  std::string bytes;
  /// The kernels that execute `griddepcontrol.wait` before any memory access, and so may be given a
  /// programmatic dependent launch.
  std::vector<std::string> programmatic_kernels{};
};

}  // namespace hotgraph::runtime
