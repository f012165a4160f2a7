#pragma once

#include <optional>

#include "tests/soak/model/random.hpp"
#include "tests/soak/user_kernels/pipeline.hpp"

namespace hotgraph::user_kernels {

/// A pipeline and what happens to it. It stays valid when any of its nodes or steps is removed.
struct Case {
  Pipeline pipeline{};
  std::vector<unsigned> steps{};  ///< Each is the seed of an update and some launches.
};

/// Neighbouring seeds share their modules. A GPU gets larger sizes.
[[nodiscard]] Case make_case(unsigned seed, bool has_gpu);

/// A value for the param `name`.
[[nodiscard]] Value choose_value(model::Random& random, std::string_view name, Extent extent);

/// Changes one thing about a node with no bodies, in a way that may break a proof.
void disturb(model::Random& random, Node& node, const Pipeline& pipeline);

}  // namespace hotgraph::user_kernels
