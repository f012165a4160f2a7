#include <algorithm>

#include "tests/fake_driver/driver/state.hpp"

namespace hotgraph::fake {
namespace {

CUresult query(std::size_t point) { return point <= state().completed ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY; }

CUresult wait_for(std::size_t point) {
  state().changed.wait(state().mutex, [point] { return point <= state().completed; });
  return CUDA_SUCCESS;
}

}  // namespace

Stream& find_stream(CUstream stream) {
  if (!hotgraph::Stream{stream}.is_default()) return find<Stream>(stream);
  Stream*& of_context = state().default_streams[current_context()];
  if (of_context == nullptr) {
    of_context = &create<Stream>("default stream");
    of_context->counts_as_leak = false;
  }
  return *of_context;
}

Operation host_operation(CUhostFn function, void* data) {
  return {.description = "host", .fixed = "host", .run = [=] { function(data); }};
}

CUresult submit(CUstream stream, const std::vector<Operation>& operations) {
  Stream& target = find_stream(stream);
  if (target.context != current_context()) violate("a stream of another context");
  Work work{.number = state().submitted + 1};
  for (const Operation& operation : operations) {
    for (Object* used : operation.uses) find<Object>(used).last_use = work.number;
    if (operation.run) work.steps.push_back(operation.run);
    if (operation.records == nullptr) continue;
    operation.records->point = work.number;
    operation.records->recorded = true;
  }
  state().submitted = target.tail = target.last_use = work.number;
  state().work.push_back(std::move(work));
  state().changed.notify_all();
  return CUDA_SUCCESS;
}

CUresult api::cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return submit(stream, {host_operation(function, data)});
}

CUresult api::cuStreamCreate(CUstream* stream, unsigned) {
  return hand_out(stream, create<Stream>("stream"));
}

CUresult api::cuStreamDestroy(CUstream stream) { return destroy(find<Stream>(stream)); }

CUresult api::cuStreamGetCtx(CUstream stream, CUcontext* context) {
  *context = find_stream(stream).context;
  return CUDA_SUCCESS;
}

CUresult api::cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  *status = find_stream(stream).capture != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                   : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult api::cuStreamQuery(CUstream stream) { return query(find_stream(stream).tail); }

CUresult api::cuStreamSynchronize(CUstream stream) { return wait_for(find_stream(stream).tail); }

CUresult api::cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  Stream& waiter = find_stream(stream);
  waiter.tail = std::max(waiter.tail, find<Event>(event).point);
  return CUDA_SUCCESS;
}

CUresult api::cuEventCreate(CUevent* event, unsigned) { return hand_out(event, create<Event>("event")); }

CUresult api::cuEventDestroy(CUevent event) { return destroy(find<Event>(event)); }

CUresult api::cuEventRecord(CUevent handle, CUstream stream) {
  auto& event = find<Event>(handle);
  require(event.context == find_stream(stream).context, CUDA_ERROR_INVALID_HANDLE);
  event.point = find_stream(stream).tail;
  event.recorded = true;
  return CUDA_SUCCESS;
}

CUresult api::cuEventQuery(CUevent event) { return query(find<Event>(event).point); }

CUresult api::cuEventSynchronize(CUevent event) { return wait_for(find<Event>(event).point); }

CUresult api::cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  require(find<Event>(start).recorded && find<Event>(end).recorded, CUDA_ERROR_INVALID_HANDLE);
  *milliseconds = 0;
  return query(std::max(find<Event>(start).point, find<Event>(end).point));
}

}  // namespace hotgraph::fake
