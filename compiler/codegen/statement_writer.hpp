#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "compiler/codegen/expression_writer.hpp"
#include "compiler/codegen/statements.hpp"

// The pieces of a `map` and a `reduce`, for a kernel of their own or a shared one.

namespace hotgraph::codegen {

inline constexpr std::size_t pack_bytes = 16;
inline constexpr std::int64_t most_reduce_blocks = 2048;

struct StatementWriter {
  StatementWriter(KernelWriter& writer, ElementType target_type, const TypedExpr& value);

  /// Defines `compute`, with the value converted to the target's type.
  [[nodiscard]] std::string define_map() const;

  KernelWriter& kernel;
  bool is_whole;     ///< Of the target.
  std::string type;  ///< Likewise.
  std::string target;
  std::string count;
  ExpressionWriter expression;
};

class ReduceWriter {
 public:
  ReduceWriter(StatementWriter& statement, Reduction operation);

  /// Defines `compute`, and `sums`, a `Reduction`.
  [[nodiscard]] std::string define() const;
  /// Stores the total of `sums`.
  [[nodiscard]] std::string finish();

  [[nodiscard]] const std::string& scratch() const { return scratch_; }
  /// One more slot counts the finished blocks.
  [[nodiscard]] std::size_t scratch_bytes() const { return (most_reduce_blocks + 1) * total_bytes_; }
  /// 0 for integers, whose order does not matter.
  [[nodiscard]] std::uint32_t run_length() const;

 private:
  StatementWriter& statement_;
  std::string_view operation_;
  std::string_view type_;   ///< Of an element.
  std::string_view run_;    ///< In which one run of elements is combined.
  std::string_view total_;  ///< In which runs are.
  std::size_t total_bytes_ = 8;
  std::string scratch_;
};

}  // namespace hotgraph::codegen
