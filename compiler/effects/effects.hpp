#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/effects/polynomial.hpp"

// Which global memory a kernel reads and writes, found by analysing its PTX. PTX does not say which
// parameters are pointers, so results refer to byte ranges of the parameters. The caller, which has the
// arguments, maps those to buffers.

namespace hotgraph::runtime {
enum class TextureGeometry : std::uint8_t;
}  // namespace hotgraph::runtime

namespace hotgraph::effects {

/// Some bytes of a kernel's parameters: an aligned word of 8, or all of a struct that is read by index.
struct ParameterRange {
  std::uint32_t offset{};
  std::uint32_t bytes{};

  [[nodiscard]] bool holds(std::uint32_t byte) const { return byte - offset < bytes; }
  friend auto operator<=>(const ParameterRange&, const ParameterRange&) = default;
};

/// The variables of an index are the launch's special registers and the kernel's integer parameters.
enum class Special : std::uint8_t { thread_index, block_size, block_index, grid_size };

[[nodiscard]] constexpr Polynomial::Variable special_variable(Special which, std::uint32_t axis) {
  return 3 * static_cast<std::uint32_t>(which) + axis;
}
inline constexpr Polynomial::Variable special_variables = 12;

/// `bytes` is 4 or 8.
[[nodiscard]] constexpr Polynomial::Variable parameter_variable(std::uint32_t offset, std::uint32_t bytes) {
  return special_variables + 2 * offset + bytes / 8;
}
/// From here on, variables are free for other uses.
inline constexpr Polynomial::Variable first_free_variable = 1U << 20;

/// Stands for some multiple of `gridDim.x * blockDim.x`, and for another one wherever it appears.
inline constexpr Polynomial::Variable stride_variable = first_free_variable - 4;

/// What becomes of an index that a loop changes.
enum class Loops : std::uint8_t {
  unknown,
  grid_stride,  ///< If it moves by multiples of the grid's width, it has a term of `stride_variable`.
};

/// `low + gap <= high`, as a `setp` compared them.
struct Guard {
  Polynomial low{};
  Polynomial high{};
  std::int64_t gap{};
  bool is_unsigned{};

  friend auto operator<=>(const Guard&, const Guard&) = default;
};

/// One load, store or atomic. Index arithmetic is taken not to overflow.
struct IndexedAccess {
  Polynomial offset{};  ///< In bytes from the pointer.
  std::uint32_t bytes{};
  bool writes{};
  std::vector<Guard> guards{};  ///< What holds for every thread that gets there.

  friend auto operator<=>(const IndexedAccess&, const IndexedAccess&) = default;
};

/// What the kernel does with a pointer, if its parameters hold one at `where`.
struct PointerUse {
  ParameterRange where{};
  bool is_written{};  ///< Stored through, or the target of an atomic.
  bool escapes{};     ///< The pointer is stored in global memory, for other kernels to use.
  /// The same two for the pointers that are loaded through it, if it points to a table of them.
  bool entries_are_written{};
  bool entries_escape{};
  bool is_indexed = true;  ///< Whether `accesses` lists every access through it.
  std::vector<IndexedAccess> accesses{};
  /// Stores that every thread makes for which their guards hold. Empty if anything is read through the
  /// pointer.
  std::vector<IndexedAccess> certain_stores{};

  friend bool operator==(const PointerUse&, const PointerUse&) = default;
};

/// An access whose address is the sum of these parameters and of other terms. If none of the parameters is a
/// pointer, the access uses a pointer or a handle from elsewhere, such as one loaded from memory.
struct Dereference {
  std::vector<ParameterRange> summands{};
  bool writes{};
  bool adds_loaded_word{};  ///< One of the other terms was loaded, and may be the real address.
  std::vector<ParameterRange>
      tables{};  ///< The parameters through which such terms were loaded, where that is certain.

  friend auto operator<=>(const Dereference&, const Dereference&) = default;
};

enum class HandleKind : std::uint8_t { texture, surface, tensor_map };

/// An instruction whose texture object, surface object or tensor map may be the one at `where`.
struct HandleUse {
  ParameterRange where{};
  HandleKind kind{};
  runtime::TextureGeometry geometry{};
  bool writes{};
  bool is_certain{};         ///< Whether it can be no other.
  bool gives_floats{};       ///< Of a fetch, whose results are otherwise integers.
  std::uint32_t channels{};  ///< Of a fetch: how many it takes, up to the last that is used; 0 if unknown.

  friend auto operator<=>(const HandleUse&, const HandleUse&) = default;
};

struct Effects {
  std::vector<PointerUse> pointers{};
  std::vector<Dereference> dereferences{};
  bool writes_variables{};
  std::vector<HandleUse> handles{};

  friend bool operator==(const Effects&, const Effects&) = default;
};

/// The effects of each of `kernels`, through the functions that it calls in any of a module's PTX `units`.
/// Nothing for a kernel that is not there, or that can reach code which is missing or cannot be read.
[[nodiscard]] std::vector<std::optional<Effects>> analyse(std::span<const std::string_view> units,
                                                          std::span<const std::string> kernels,
                                                          Loops loops = Loops::unknown);

// Effects as the kernel cache keeps them.

/// Part of the cache's key. Raise it with any change to what the analysis finds, or to how that is stored.
inline constexpr std::string_view version = "6";

[[nodiscard]] std::string to_text(const std::optional<Effects>& effects);
/// Text that `to_text` did not write gives nothing.
[[nodiscard]] std::optional<Effects> from_text(const std::string& text);

}  // namespace hotgraph::effects
