#pragma once

#include <memory>

#include "runtime/cuda/context.hpp"

namespace hotgraph::cuda {

using SharedStream = std::shared_ptr<CUstream_st>;

/// A stream on which to call capture functions. PyTorch keeps a cuBLAS workspace for every stream that it has
/// ever seen, and the recorded kernels use it. So hold the stream for as long as they may run. In a primary
/// context it is then not destroyed, but lent again. Needs the context current.
[[nodiscard]] SharedStream borrow_function_stream(const std::shared_ptr<Context>& context);

}  // namespace hotgraph::cuda
