#pragma once

#include <memory>
#include <string>

#include "compiler/ir/value_graph.hpp"
#include "compiler/jit/compiled_module.hpp"
#include "hotgraph/struct_type.hpp"

namespace hotgraph::nodes {

/// Null unless `type` is a struct or a vector whose members are known.
[[nodiscard]] std::shared_ptr<const StructType> to_struct_type(const jit::DataType& type, std::string name);

/// The type and shape of a variable that has C++ source. A single element has the shape `[1]`, and the lanes
/// of a vector are a last axis.
[[nodiscard]] StructType::Member describe_variable(const jit::Variable& variable);

/// Throws `PipelineError` unless a pointer to `pointee` can take the buffer `given`, which holds `held`.
void check_struct_argument(const StructType& held, const jit::DataType& pointee, const dsl::Expr& given,
                           const std::string& role);

/// Throws `PipelineError` for a buffer of structs.
void require_numbers(const ir::ValueGraph& values, const ir::Reference& reference);

}  // namespace hotgraph::nodes
