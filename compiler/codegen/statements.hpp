#pragma once

#include <cstdint>

#include "compiler/codegen/generated_kernel.hpp"

// The generators throw `PipelineError`, at the term, for what the types rule out.

namespace hotgraph::codegen {

enum class Reduction : std::uint8_t { sum, min, max };

struct LaunchShape {
  std::uint32_t blocks{};
  std::uint32_t threads{};
};

/// Reads element `k` of each `elements` input before it writes element `k` of the target, so the two may be
/// the same memory. Addresses need only their element's alignment.
[[nodiscard]] GeneratedKernel generate_map(ElementType target, const TypedExpr& value);
[[nodiscard]] LaunchShape map_launch(ElementType target, std::int64_t count);

/// One kernel. The result's bits depend only on the data: not on the device, the addresses or the timing.
[[nodiscard]] GeneratedKernel generate_reduce(ElementType target, Reduction operation,
                                              const TypedExpr& value);
/// At least one block, since an empty reduction writes its identity.
[[nodiscard]] LaunchShape reduce_launch(std::int64_t count);

/// The type that a term has for every value of its names. It is `floating` where it may be either.
[[nodiscard]] Value::Type scalar_type(const TypedExpr& expr, dsl::TermId term);

}  // namespace hotgraph::codegen
