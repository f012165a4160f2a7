#pragma once

#include <memory>

#include "hotgraph/types.hpp"
#include "runtime/api/resources.hpp"
#include "runtime/cuda/context.hpp"

namespace hotgraph::cuda {

/// A user's stream, valid for one API call. Its `context` must be current for every use, since that decides
/// which default stream a null handle means.
struct CallerStream {
  CUstream handle{};
  CUcontext context{};
  bool is_capturing{};
};

/// Call it while the user's context is still current. Throws `InputError` for a default stream with no
/// current context.
[[nodiscard]] CallerStream inspect_stream(Context& ours, Stream stream);
/// Throws `InputError` for a stream that is being captured.
void require_uncaptured(const CallerStream& stream);
/// Both in turn.
[[nodiscard]] CallerStream resolve_stream(Context& ours, Stream stream);

/// Makes our stream `follower` wait for the work queued on `leader` so far. It may record our event `spare`
/// to do so.
void follow(Context& ours, CUstream follower, CallerStream leader, CUevent spare);
/// Makes `follower` wait for the work queued on our stream `leader` so far.
void follow(Context& ours, CallerStream follower, CUstream leader, CUevent spare);

/// `owner` keeps `event` valid, and is dropped on a cleanup thread.
[[nodiscard]] std::shared_ptr<runtime::Event> wrap_event(std::shared_ptr<Context> context, CUevent event,
                                                         std::shared_ptr<const void> owner);

/// A new timed event. Needs the context current.
[[nodiscard]] std::shared_ptr<runtime::Event> make_event(const std::shared_ptr<Context>& context);

/// Throws `InputError` for an event of the CPU backend.
[[nodiscard]] CUevent native_event(const runtime::Event& event);

}  // namespace hotgraph::cuda
