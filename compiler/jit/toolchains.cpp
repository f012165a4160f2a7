#include "compiler/jit/toolchains.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "compiler/jit/host.hpp"

namespace hotgraph::jit {
namespace {

// CUDA 13 dropped Maxwell, Pascal and Volta.
constexpr int turing = 75;
constexpr int last_major_before_turing = 12;

bool predates_turing(const Target& target) { return target.architecture > 0 && target.architecture < turing; }

/// A driver loads the cubins of any release with its own major number, and of older ones.
int most_major_for(const Target& target) {
  if (predates_turing(target)) return last_major_before_turing;
  return target.driver_version > 0 ? target.driver_version / 1000 : newest_major;
}

std::string why_unsuitable(const Toolkit& toolkit, const Target& target) {
  const std::string nvrtc = fmt::format("NVRTC {} ({})", major_of(toolkit.nvrtc), toolkit.nvrtc.string());
  if (predates_turing(target)) return fmt::format("{} cannot compile for sm_{}", nvrtc, target.architecture);
  return fmt::format("{} makes code that this driver, for CUDA {}.{}, cannot load", nvrtc,
                     target.driver_version / 1000, target.driver_version % 1000 / 10);
}

std::string what_to_install(const Target& target) {
  return fmt::format(
      "{0}install a CUDA {1} toolkit and set CUDA_HOME, or install hotgraph with pip's extra [cu{1}]{2}",
      environment("HOTGRAPH_NVRTC").empty() ? "" : "unset HOTGRAPH_NVRTC, and ", most_major_for(target),
      predates_turing(target) ? "" : "; or update the driver");
}

}  // namespace

Toolchains::Toolchains(CompilerOptions options)
    : options_(std::move(options)), first_(options_, find_toolkit()) {}

Toolchain& Toolchains::for_target(const Target& target) {
  const int most_major = most_major_for(target);
  if (major_of(first_.toolkit().nvrtc) <= most_major) return first_;
  const std::scoped_lock lock{mutex_};
  if (const auto known = older_.find(most_major); known != older_.end()) return known->second;
  Toolkit older = find_toolkit(most_major);
  if (older.nvrtc.empty() || major_of(older.nvrtc) > most_major) {
    DeviceError error{why_unsuitable(first_.toolkit(), target)};
    error.add_note(what_to_install(target));
    throw DeviceError{error};
  }
  return older_.try_emplace(most_major, options_, std::move(older)).first->second;
}

std::vector<Finding> Toolchains::inspect(const Target& target) {
  try {
    return for_target(target).inspect();
  } catch (const DeviceError&) {
    std::vector<Finding> findings = first_.inspect();
    *std::ranges::find(findings, "nvrtc", &Finding::subject) = {
        .subject = "nvrtc",
        .required = true,
        .detail = why_unsuitable(first_.toolkit(), target),
        .remedy = what_to_install(target)};
    return findings;
  }
}

}  // namespace hotgraph::jit
