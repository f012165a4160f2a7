#pragma once

#include <array>
#include <span>

#include "dsl/model/node_kind.hpp"

namespace hotgraph::nodes {

// Each is defined in the file of its name; `record` and `wait` are in event.cpp, `map` and `reduce` in
// statements.cpp, `if` and `switch` in branch.cpp, `repeat` and `while` in loop.cpp, and the last four in
// communication.cpp.
dsl::NodeKind kernel_kind();
dsl::NodeKind memcpy_kind();
dsl::NodeKind memset_kind();
dsl::NodeKind prefetch_kind();
dsl::NodeKind record_kind();
dsl::NodeKind wait_kind();
dsl::NodeKind host_kind();
dsl::NodeKind graph_kind();
dsl::NodeKind if_kind();
dsl::NodeKind switch_kind();
dsl::NodeKind repeat_kind();
dsl::NodeKind while_kind();
dsl::NodeKind for_kind();
dsl::NodeKind map_kind();
dsl::NodeKind reduce_kind();
dsl::NodeKind gemm_kind();
dsl::NodeKind fft_kind();
dsl::NodeKind capture_kind();
dsl::NodeKind allreduce_kind();
dsl::NodeKind broadcast_kind();
dsl::NodeKind allgather_kind();
dsl::NodeKind exchange_kind();

/// Every kind of node, in the order in which messages list them.
[[nodiscard]] inline std::span<const dsl::NodeKind> all_kinds() {
  static const std::array kinds{
      kernel_kind(),    memcpy_kind(),    memset_kind(),    prefetch_kind(), record_kind(), wait_kind(),
      host_kind(),      graph_kind(),     if_kind(),        switch_kind(),   repeat_kind(), while_kind(),
      for_kind(),       map_kind(),       reduce_kind(),    gemm_kind(),     fft_kind(),    capture_kind(),
      allreduce_kind(), broadcast_kind(), allgather_kind(), exchange_kind()};
  return kinds;
}

}  // namespace hotgraph::nodes
