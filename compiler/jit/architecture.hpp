#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hotgraph::jit {

/// A compilation target: `sm_90`, `sm_100f` or `sm_90a`.
struct Architecture {
  /// From the fewest features to the most.
  enum class Scope : std::uint8_t {
    general,
    family,    ///< `f`: the features that the GPUs of one family share.
    specific,  ///< `a`: the features of that one GPU.
  };

  int number{};
  Scope scope{};

  [[nodiscard]] std::string_view suffix() const;
  /// `90a`.
  [[nodiscard]] std::string text() const;

  /// Whether the driver can JIT-compile PTX of this target for a GPU of architecture `device`.
  [[nodiscard]] bool ptx_runs_on(int device) const;
  [[nodiscard]] bool cubin_runs_on(int device) const;
};

/// Reads `sm_90a` or `compute_90a`.
[[nodiscard]] std::optional<Architecture> parse_architecture(std::string_view text);

}  // namespace hotgraph::jit
