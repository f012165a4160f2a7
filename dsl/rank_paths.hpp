#pragma once

#include "dsl/model/document.hpp"

namespace hotgraph::dsl {

/// Fills in each `{rank}` or `{rank:FORMAT}`, and leaves other braces alone. Throws `PipelineError` for a bad
/// format.
[[nodiscard]] FilePath for_rank(FilePath file, Value rank);

/// The names of the file's tensors that are meant, with `{rank}` filled in: none, one, or with `stack` one
/// for each `{k}` below `count`. Throws `PipelineError`, also for a count out of range.
[[nodiscard]] std::vector<std::string> tensor_names(const FilePath& file, Value rank, std::int64_t count);

}  // namespace hotgraph::dsl
