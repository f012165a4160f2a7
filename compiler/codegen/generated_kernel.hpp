#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "dsl/expr/expr.hpp"
#include "hotgraph/types.hpp"

namespace hotgraph::codegen {

/// What one name of an expression stands for.
struct NameType {
  enum class Kind : std::uint8_t { scalar, buffer, index };

  Kind kind{};
  Value::Type scalar{};
  ElementType element{};
  std::uint32_t rank{};
  Shape fixed_shape{};  ///< Empty unless no update can change it.
};

/// An expression with the types of its names, in the order of `Expr::names`.
struct TypedExpr {
  const dsl::Expr* expr{};
  std::vector<NameType> names{};
};

/// One parameter of a generated kernel, and where its value comes from. Each takes 8 bytes, so parameter `k`
/// lies at offset `8 k`.
struct Input {
  enum class Kind : std::uint8_t {
    integer,   ///< `term`, evaluated on the host, as an `int64`.
    floating,  ///< The same as a `double`.
    elements,  ///< The address of `term`, a buffer or a part of one that is read for each element of the
               ///< statement.
    buffer,    ///< The address of the whole buffer that the subscript `term` picks one element from.
    extent,    ///< That buffer's extent along `axis`, as an `int64`.
    target,    ///< The address of the statement's target.
    count,     ///< The number of elements of the statement, as an `int64`.
    // Of group `axis` in the `Walk` of `term`, as `int64`s:
    group_extent,
    group_reciprocal,  ///< `(2^64 - 1) / extent`, rounded down.
    group_stride,      ///< In elements.
    // Of a reduction along an axis; see `AxisShape` and `AxisLaunch`:
    outputs,
    length,
    inner,
    team_bits,
    splits,
    scratch,  ///< The address of `scratch_bytes` of device memory: zero at first, and the kernel's own from
              ///< launch to launch.
    fault,    ///< The address of a `Fault` in pinned memory.
    ticket,   ///< The `int64` by which a `Fault` names this node.
    limit,    ///< A loop's limit, as an `int64`.
    index,    ///< The address of a loop's `index` element.
    handle,   ///< The handle of the decision's conditional number `axis`.
  };

  Kind kind{};
  dsl::TermId term{dsl::no_term};
  std::uint32_t axis{};
};

/// Where generated kernels leave an error for the host. The first one stays.
struct Fault {
  enum Code : std::int32_t {
    none,
    division_by_zero,
    index_out_of_range,
    overflow,
    not_an_integer,  ///< `floor`, `ceil`, `round` or an index met a NaN, an infinity or a fraction that it
                     ///< cannot take.
    nan_in_condition,
    limit_reached,
    negative_shift,
    total_out_of_range,  ///< Of a `reduce` with an integer target.
    argument_out_of_range,
    grid_out_of_range,
  };
  /// What `code` holds while a running kernel fills in the rest. Treat it as `none`, but do not clear it.
  static constexpr std::int32_t being_written = -1;

  std::int32_t code;
  std::uint32_t term;  ///< Of the expression, or `dsl::no_term`.
  std::int64_t ticket;
  std::int64_t value;  ///< The index that was out of range, the limit, the shift count, or a total as the
                       ///< bits of a `double`.
};

/// CUDA C++ for one `extern "C"` kernel. It holds no text of the user's and no value of a param.
struct GeneratedKernel {
  std::string name{};  ///< Made from a hash of the code, so that equal kernels are compiled once.
  std::string source{};
  std::vector<Input> inputs{};
  std::size_t scratch_bytes{};
  /// For a reduction whose result depends on the order: how many neighbours a thread takes at a time.
  std::uint32_t run_length{};
};

/// Stands in the source of a kernel that ends with one reduction and cannot fault. Compiled with `HG_HALF` as
/// 1, it stops once the blocks have published their totals. With 2, any number of blocks can gather those and
/// store the result.
inline constexpr std::string_view splittable_mark = "  // Can be split.\n";

/// What has to stand once before any number of generated kernels in a translation unit. It includes no
/// header.
[[nodiscard]] std::string_view prelude();

}  // namespace hotgraph::codegen
