#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/codegen/operator_writer.hpp"

namespace hotgraph::codegen {

/// Turns an expression into a device lambda, and adds to the kernel the parameters that it needs. The
/// constructor throws `PipelineError` for what the types rule out.
class ExpressionWriter {
 public:
  /// A buffer or slice that is read once per element of the statement.
  struct Source {
    ElementType type{};
    std::string parameter{};
    dsl::TermId term{};
  };

  ExpressionWriter(KernelWriter& kernel, const TypedExpr& typed, Setting setting);

  [[nodiscard]] const Operand& value() const { return value_; }
  [[nodiscard]] const std::vector<Source>& sources() const { return sources_; }
  /// For more lines, after those that compute `value`.
  [[nodiscard]] OperatorWriter& operators() { return operators_; }

  /// Takes one out of `sources`. The lambda reads it for itself, at an offset that may use `i`.
  void gather(dsl::TermId source, std::string_view offset);
  /// Whether the lambda loads elements for itself.
  [[nodiscard]] bool reads_memory() const { return !gathers_.empty() || !first_reads_.empty(); }
  /// Throws `PipelineError` if the kernel has too many.
  void check_parameters() const;

  /// Defines the lambda `compute`, which returns `result`, or 0 after a fault. In a statement it takes the
  /// flat index and an element of each source.
  [[nodiscard]] std::string define(std::string_view type, std::string_view result) const;

  /// Throws `PipelineError` if the operand is complex; `what` cannot take that.
  void require_real(const Operand& operand, std::string_view what) const;

 private:
  Operand write(dsl::TermId id, bool may_be_skipped);
  std::string compute(const Operand& result, bool may_be_skipped);
  [[nodiscard]] bool belongs_on_host(dsl::TermId id, bool may_be_skipped) const;
  [[nodiscard]] bool is_constant_in_row(dsl::TermId id) const;
  std::string hoist(const Operand& result);
  std::string choose(const Operand& result, bool may_be_skipped);
  std::string read(const Operand& result, bool may_be_skipped);
  std::string read_source(const Operand& result);
  std::string read_element(const Operand& result, bool may_be_skipped);
  [[noreturn]] void reject(dsl::TermId id, std::string_view problem, std::string hint = {}) const;

  KernelWriter& kernel_;
  const TypedExpr& typed_;
  const dsl::Expr& expr_;
  Setting setting_;
  std::vector<TermFacts> facts_;
  OperatorWriter operators_;
  std::vector<Source> sources_;
  std::string gathers_;
  std::map<std::uint32_t, dsl::TermId> first_reads_;  ///< By name: whose extents all its reads share.
  Operand value_;
};

}  // namespace hotgraph::codegen
