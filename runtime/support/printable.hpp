#pragma once

#include <string>
#include <string_view>

namespace hotgraph {

/// Replaces with `?` each control character that a terminal would act on. Line feeds and tabs stay.
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace hotgraph
