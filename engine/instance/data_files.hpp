#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/plan.hpp"
#include "hotgraph/reports.hpp"

namespace hotgraph::detail {

/// The files of a plan's buffers and checks.
[[nodiscard]] std::vector<DataFile> declared_files(const ir::Plan& plan);
/// The same, as a list for each buffer or check: the file that it names, and then that file's shards.
[[nodiscard]] std::vector<std::vector<DataFile>> declared_files_with_shards(const ir::Plan& plan);

/// The files of the `load` and `save` nodes that are enabled, with the values as they are. A path that cannot
/// be evaluated is left out, since it fails its launch. The plan need only be expanded.
[[nodiscard]] std::vector<DataFile> files_of_nodes(const ir::Plan& plan);
/// The same, each once, as `launch` goes from 0 to `launches`.
[[nodiscard]] std::vector<DataFile> files_of_nodes(ir::Plan plan, std::uint64_t launches);

}  // namespace hotgraph::detail
