#include "runtime/cuda/event.hpp"

#include "runtime/api/cleanup.hpp"

namespace hotgraph::cuda {
namespace {

constexpr const char* ordering = "ordering a launch with the caller's stream";

void link_streams(Context& ours, CallerStream follower, CallerStream leader, CUevent event) {
  const Driver& driver = ours.driver();
  ours.run_under(leader.context, [&] { ours.check(driver.cuEventRecord(event, leader.handle), ordering); });
  ours.run_under(follower.context,
                 [&] { ours.check(driver.cuStreamWaitEvent(follower.handle, event, 0), ordering); });
}

class Event final : public runtime::Event {
 public:
  Event(std::shared_ptr<Context> context, CUevent handle, std::shared_ptr<const void> owner)
      : context_(std::move(context)), owner_(std::move(owner)), handle_(handle) {}

  void record(Stream stream) override {
    const auto resolve = [&] { return resolve_stream(*context_, stream); };
    const CallerStream resolved = context_->current() != nullptr ? resolve() : context_->run(resolve);
    context_->run_under(resolved.context, [&] {
      const CUresult status = context_->driver().cuEventRecord(handle_, resolved.handle);
      if (status == CUDA_ERROR_INVALID_HANDLE) {
        throw InputError("an event can only be recorded on a stream of its own CUDA context");
      }
      context_->check(status, "recording an event");
    });
  }

  void wait() override {
    context_->run([&] {
      const RelaxedCaptureMode relaxed{*context_};
      context_->check(context_->driver().cuEventSynchronize(handle_), "waiting for an event");
    });
  }

  bool done() override {
    return context_->run([&] {
      const RelaxedCaptureMode relaxed{*context_};
      const CUresult status = context_->driver().cuEventQuery(handle_);
      if (status != CUDA_ERROR_NOT_READY) context_->check(status, "querying an event");
      return status == CUDA_SUCCESS;
    });
  }

  double milliseconds_since(runtime::Event& start) override {
    CUevent first = native_event(start);
    start.wait();
    wait();
    return context_->run([&] {
      float elapsed = 0;
      const CUresult status = context_->driver().cuEventElapsedTime(&elapsed, first, handle_);
      if (status == CUDA_ERROR_INVALID_HANDLE) {
        throw InputError(
            "the events cannot be timed: one was never recorded, has timing disabled, or is of another "
            "context");
      }
      context_->check(status, "timing two events");
      return elapsed;
    });
  }

  [[nodiscard]] void* native() const override { return handle_; }

 private:
  std::shared_ptr<Context> context_;
  std::shared_ptr<const void> owner_;
  CUevent handle_;
};

}  // namespace

CallerStream inspect_stream(Context& ours, Stream stream) {
  const Driver& driver = ours.driver();
  constexpr const char* action = "inspecting the caller's stream";
  CallerStream resolved{static_cast<CUstream>(stream.native)};
  if (stream.is_default()) {
    resolved.context = ours.current();
    if (resolved.context == nullptr) {
      throw InputError("a default stream belongs to the current CUDA context, and this thread has none");
    }
  } else {
    ours.run([&] { ours.check(driver.cuStreamGetCtx(resolved.handle, &resolved.context), action); });
  }
  CUstreamCaptureStatus capture{};
  ours.run_under(resolved.context,
                 [&] { ours.check(driver.cuStreamIsCapturing(resolved.handle, &capture), action); });
  resolved.is_capturing = capture != CU_STREAM_CAPTURE_STATUS_NONE;
  return resolved;
}

void require_uncaptured(const CallerStream& stream) {
  if (stream.is_capturing)
    throw InputError("the stream is being captured, and only a launch can be recorded into a capture");
}

CallerStream resolve_stream(Context& ours, Stream stream) {
  const CallerStream resolved = inspect_stream(ours, stream);
  require_uncaptured(resolved);
  return resolved;
}

void follow(Context& ours, CUstream follower, CallerStream leader, CUevent spare) {
  if (leader.context == ours.handle()) return link_streams(ours, {follower, ours.handle()}, leader, spare);

  // A stream records only events of its own context, which may be gone by the next call.
  const Driver& driver = ours.driver();
  CUevent event{};
  ours.run_under(leader.context,
                 [&] { ours.check(driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), ordering); });
  const auto destroy = [&](CUevent used) {
    ours.report(ours.attempt_under(leader.context, [&] { return driver.cuEventDestroy(used); }),
                "destroying an event");
  };
  const std::unique_ptr<CUevent_st, decltype(destroy)> owner{event, destroy};
  link_streams(ours, {follower, ours.handle()}, leader, event);
}

void follow(Context& ours, CallerStream follower, CUstream leader, CUevent spare) {
  link_streams(ours, follower, {leader, ours.handle()}, spare);
}

std::shared_ptr<runtime::Event> wrap_event(std::shared_ptr<Context> context, CUevent event,
                                           std::shared_ptr<const void> owner) {
  return runtime::make_deferred<Event>(runtime::CleanupThread::fast, std::move(context), event,
                                       std::move(owner));
}

std::shared_ptr<runtime::Event> make_event(const std::shared_ptr<Context>& context) {
  const std::shared_ptr<CUevent_st> event = create_event(context, CU_EVENT_DEFAULT);
  return wrap_event(context, event.get(), event);
}

CUevent native_event(const runtime::Event& event) {
  if (event.native() == nullptr) throw InputError("the event is of another backend");
  return static_cast<CUevent>(event.native());
}

}  // namespace hotgraph::cuda
