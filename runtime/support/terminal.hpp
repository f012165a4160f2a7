#pragma once

#include <string>
#include <string_view>

#include "hotgraph/error.hpp"

namespace hotgraph {

/// Replaces with `?` each control character that a terminal would act on. Line feeds and tabs stay.
[[nodiscard]] std::string printable(std::string_view text);

/// Passes `message` to `handler`, or prints it on stderr when there is none or the handler throws.
void warn(const WarningHandler& handler, const std::string& message) noexcept;

}  // namespace hotgraph
