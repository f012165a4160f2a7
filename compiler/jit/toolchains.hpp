#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "compiler/jit/toolchain.hpp"

namespace hotgraph::jit {

/// Picks, among the installed toolkits, one whose code the target's driver and GPU can run. Thread-safe.
class Toolchains {
 public:
  explicit Toolchains(CompilerOptions options);

  /// The first in the order of search, unless that is too new. Throws `DeviceError`, saying what to install,
  /// when all are.
  [[nodiscard]] Toolchain& for_target(const Target& target);

  [[nodiscard]] std::vector<Finding> inspect(const Target& target);

 private:
  const CompilerOptions options_;
  Toolchain first_;

  std::mutex mutex_;
  std::map<int, Toolchain> older_;  ///< By the newest release that they may be.
};

}  // namespace hotgraph::jit
