#pragma once

#include <map>
#include <optional>

#include "engine/instance/instance.hpp"
#include "hotgraph/profile.hpp"

namespace hotgraph::detail {

/// The bytes of buffers that one run of an op reads, plus those that it writes, as `NodeProfile::bytes` has
/// them.
struct Traffic {
  std::optional<double> bytes{0};
  bool at_most{};
};

/// By op. A fused kernel has that of all its nodes, less what they hand each other in registers.
[[nodiscard]] std::map<runtime::OpIndex, Traffic> count_traffic(const Instance& instance);

/// Adds `runs` times the bytes. The sum is not known if a part is not.
void add_traffic(NodeProfile& sum, const Traffic& part, double runs = 1);

[[nodiscard]] MemoryUse count_memory(const Instance& instance);

}  // namespace hotgraph::detail
