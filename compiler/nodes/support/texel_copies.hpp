#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "compiler/ir/plan.hpp"
#include "runtime/api/descriptors.hpp"
#include "runtime/api/ops.hpp"

// Kernels that move texels between a buffer and a descriptor's own storage. A memcpy node would not do: one
// with a CUDA array cannot be updated, nor stand in the body of a conditional.

namespace hotgraph::nodes {

/// Where a texture's texels lie in their buffer. Strides are in bytes, and innermost first.
struct TexelPlaces {
  runtime::Span span{};
  std::array<std::int64_t, 3> strides{};
  std::uint32_t elements{};  ///< In each texel. With 0, the buffer is empty and the one texel is zero.
  std::uint32_t element_bytes{};
  std::int64_t element_stride{};
};

struct TexelCopy {
  TexelPlaces places{};
  std::shared_ptr<const runtime::Descriptor> descriptor{};
  /// A second surface that keeps the texels as they were. If there is one, only changed elements are copied
  /// back.
  std::shared_ptr<const runtime::Descriptor> original{};
};

enum class TexelDirection : std::uint8_t { from_buffer, to_buffer };

/// How many copies one launch can make.
inline constexpr std::size_t texel_copies_per_op = 8;

[[nodiscard]] ir::Kernel texel_copy_kernel(TexelDirection direction);

/// Makes `op` a launch of that kernel, or disables it when there are no `copies`.
void launch_texel_copies(const std::shared_ptr<runtime::Kernel>& kernel, TexelDirection direction,
                         std::span<const TexelCopy> copies, runtime::Op& op);

}  // namespace hotgraph::nodes
