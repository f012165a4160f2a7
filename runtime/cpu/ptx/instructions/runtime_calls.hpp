#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/cpu/ptx/machine/code.hpp"
#include "runtime/cpu/ptx/machine/warp.hpp"

namespace hotgraph::ptx {

/// The handler for a function that the driver supplies on a GPU. Its instruction's `immediate` is the index
/// of the call. Throws `PtxError` for any other name, and for the wrong arguments.
[[nodiscard]] Handler runtime_call(std::string_view name, const Signature& signature);

// Both take generic addresses, and check every byte that they read as a load would.

[[nodiscard]] std::string read_string(Warp& warp, unsigned lane, std::uint64_t address,
                                      std::size_t most = std::string::npos);

struct Printed {
  std::string text;
  int arguments = 0;
};

/// A conversion that CUDA does not know, such as `%n`, is printed as it stands.
[[nodiscard]] Printed format_printf(Warp& warp, unsigned lane, std::uint64_t format, std::uint64_t arguments);

}  // namespace hotgraph::ptx
