#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "compiler/merge/merged_launch.hpp"

namespace hotgraph::merge {

/// The PTX of a merged launch's kernel. Each kind is inlined once, in a loop over the lane's records.
[[nodiscard]] std::string write_merged_kernel(const MergedLaunch& merged,
                                              const runtime::DeviceLimits& limits);

/// Gives the launch its image. Returns why it is not to be used, if it did not assemble or would run more
/// slowly than its members.
[[nodiscard]] std::optional<std::string> assemble_merged(MergedLaunch& merged, const Assembler& assembler,
                                                         const runtime::DeviceLimits& limits);

/// How many threads with that many registers a multiprocessor holds.
[[nodiscard]] std::uint32_t resident_threads(std::uint32_t registers, const runtime::DeviceLimits& limits);

}  // namespace hotgraph::merge
