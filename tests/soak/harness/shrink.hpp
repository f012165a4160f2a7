#pragma once

#include <functional>
#include <variant>

#include "tests/soak/model/trial.hpp"
#include "tests/soak/user_kernels/generator.hpp"

namespace hotgraph::soak {

using Case = std::variant<model::Case, user_kernels::Case>;

/// Removes steps and nodes for as long as the case still `fails`. The same answers lead to the same
/// questions.
[[nodiscard]] Case shrink(Case subject, const std::function<bool(const Case&)>& fails);

}  // namespace hotgraph::soak
