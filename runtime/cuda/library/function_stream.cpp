#include "runtime/cuda/library/function_stream.hpp"

#include <map>
#include <mutex>

namespace hotgraph::cuda {
namespace {

struct SpareStreams {
  std::mutex mutex;
  std::multimap<CUcontext, Owned<CUstream>> by_context;  ///< Each keeps its context alive.
};

bool has_ended_capture(Context& context, CUstream stream) {
  CUstreamCaptureStatus status{};
  return context.attempt([&] { return context.driver().cuStreamIsCapturing(stream, &status); }) ==
             CUDA_SUCCESS &&
         status == CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace

SharedStream borrow_function_stream(const std::shared_ptr<Context>& context) {
  if (context->adopted()) return create_stream(context);
  auto& spares = runtime::per_process<SpareStreams>();
  std::unique_lock lock{spares.mutex};
  auto spare = spares.by_context.extract(context->handle());
  lock.unlock();
  auto stream = std::make_shared<Owned<CUstream>>(spare ? std::move(spare.mapped()) : create_stream(context));
  return {stream->get(), [&spares, context, stream](CUstream handle) {
            if (!has_ended_capture(*context, handle)) return;
            const std::lock_guard held{spares.mutex};
            spares.by_context.emplace(context->handle(), std::move(*stream));
          }};
}

}  // namespace hotgraph::cuda
