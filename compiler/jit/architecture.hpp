#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hotgraph::jit {

/// What code was built for: `sm_90`, `sm_100f` or `sm_90a`.
struct Architecture {
  /// From the fewest features to the most.
  enum class Scope : std::uint8_t {
    general,
    family,    ///< `f`: the features that the GPUs of one family share.
    specific,  ///< `a`: those of that very GPU.
  };

  int number{};
  Scope scope{};

  [[nodiscard]] std::string_view suffix() const;
  /// `90a`.
  [[nodiscard]] std::string text() const;

  /// Whether the driver compiles such PTX for the GPU.
  [[nodiscard]] bool ptx_runs_on(int device) const;
  [[nodiscard]] bool cubin_runs_on(int device) const;
};

/// Reads `sm_90a` or `compute_90a`.
[[nodiscard]] std::optional<Architecture> parse_architecture(std::string_view text);

}  // namespace hotgraph::jit
