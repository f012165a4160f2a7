#pragma once

#include <optional>

#include "hotgraph/toolchain.hpp"
#include "runtime/ranks/mpi_module.hpp"

namespace hotgraph::ranks {

/// What the environment says of the launcher that started this process.
struct LauncherInfo {
  const char* variable{};      ///< The environment variable that revealed the launcher.
  std::optional<int> ranks{};  ///< Some launchers do not tell.
};

/// Nothing when there is no launcher, it started one process, or `HOTGRAPH_ALONE` is 1.
[[nodiscard]] std::optional<LauncherInfo> find_launcher();

/// Whether the module can be loaded. It does not start MPI.
[[nodiscard]] Finding inspect_mpi();

/// Loads the module, and with it MPI, on the first call. Throws `Error`, saying how to get it.
[[nodiscard]] MpiModule& load_mpi();

}  // namespace hotgraph::ranks
