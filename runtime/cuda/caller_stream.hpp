#pragma once

#include "hotgraph/types.hpp"
#include "runtime/cuda/context.hpp"

namespace hotgraph::cuda {

/// A user's stream, valid for one API call. Its `context` must be current for every use, since that decides
/// which default stream a null handle means.
struct CallerStream {
  CUstream handle{};
  CUcontext context{};
};

/// Call it while the user's context is still current. Throws `InputError` for a default stream with no
/// current context, and for a stream that is being captured.
[[nodiscard]] CallerStream resolve_stream(Context& ours, Stream stream);

/// Makes our stream `follower` wait for the work queued on `leader` so far. It may record our event `spare`
/// to do so.
void follow(Context& ours, CUstream follower, CallerStream leader, CUevent spare);
/// Makes `follower` wait for the work queued on our stream `leader` so far.
void follow(Context& ours, CallerStream follower, CUstream leader, CUevent spare);

}  // namespace hotgraph::cuda
