#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "compiler/merge/merged_launch.hpp"

namespace hotgraph::merge {

/// Writes the launch's kernel and gives it its image. Returns why it is not to be used, if it did not
/// assemble or would run more slowly than its members.
[[nodiscard]] std::optional<std::string> assemble_merged(MergedLaunch& merged, const Assembler& assembler,
                                                         const runtime::DeviceLimits& limits);

/// How many threads with that many registers a multiprocessor holds.
[[nodiscard]] std::uint32_t resident_threads(std::uint32_t registers, const runtime::DeviceLimits& limits);

}  // namespace hotgraph::merge
