#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/api/backend.hpp"
#include "runtime/api/failures.hpp"
#include "runtime/api/process_exit.hpp"
#include "runtime/cuda/context.hpp"

namespace hotgraph::cuda {

/// The CUDA stream of one queue. It tracks how much of the submitted work has finished, and keeps resources
/// alive until the work that uses them has.
///
/// Each submission gets a number, its ticket. `retire` makes no CUDA call: it notes the latest ticket, and a
/// cleanup thread polls the stream until that is reached. An event is recorded only when more work is
/// submitted meanwhile, since `cuStreamQuery` could then no longer tell.
class Timeline final : public runtime::QueuedWork, public std::enable_shared_from_this<Timeline> {
 public:
  using Ticket = std::uint64_t;

  /// Needs the context current.
  explicit Timeline(std::shared_ptr<Context> context);

  [[nodiscard]] Context& context() const { return *context_; }
  [[nodiscard]] const std::shared_ptr<Context>& shared_context() const { return context_; }
  [[nodiscard]] CUstream stream() const { return stream_.get(); }

  /// Queues work through `enqueue`, one call that takes the stream and returns the driver's status.
  /// Needs the context current and the queue's lock.
  template <class Enqueue>
  void submit(const char* action, std::string_view subject, Enqueue&& enqueue) {
    const auto no_frees = context_->deferred_frees().hold_frees();
    if (failures_.reported() != resumes_at_) queue_resumption();
    if (needs_marker_) mark();
    context_->check(std::forward<Enqueue>(enqueue)(stream()), action, subject);
    ++submitted_;
  }

  /// Needs the context current and the queue's lock.
  [[nodiscard]] std::shared_ptr<runtime::Fence> fence();

  /// Holds `resource` until the work submitted so far has ended. Any thread may call it.
  void retire(std::shared_ptr<const void> resource) noexcept;

  [[nodiscard]] Ticket submitted() const { return submitted_; }
  /// May lag behind the GPU.
  [[nodiscard]] bool reached(Ticket ticket) const { return completed_ >= ticket; }

  /// Runs a host op on the driver's thread.
  void call(const std::string& node, const runtime::HostFunction& function) noexcept;

  [[nodiscard]] bool runs_callback() const { return running_callbacks_ > 0; }

  /// Asks the driver.
  [[nodiscard]] bool idle() noexcept override;
  [[nodiscard]] std::function<bool()> mark_end() override;
  [[nodiscard]] std::uint64_t most_launches_left() noexcept override;
  void abandon() noexcept override {
    abandoned_ = true;
    cancel_waits();
  }
  [[nodiscard]] runtime::Failures& failures() noexcept override { return failures_; }

  /// Makes host ops that wait for a pipe fail, until the next fence has been passed.
  void cancel_waits() noexcept { cancelled_ = !reached(submitted_); }

 private:
  class Fence;
  struct Marker {
    Ticket ticket{};
    Owned<CUevent> event;
  };
  struct Retired {
    Ticket ticket{};
    std::shared_ptr<const void> resource;
  };

  [[nodiscard]] Marker record_marker();
  void recycle(Marker marker) noexcept;
  void mark();
  void queue_resumption();
  void advance_to(Ticket ticket) noexcept;
  [[nodiscard]] bool has_ended(const std::function<CUresult()>& query) noexcept;
  [[nodiscard]] bool pass_markers() noexcept;
  [[nodiscard]] bool release_finished() noexcept;

  std::shared_ptr<Context> context_;
  Owned<CUstream> stream_;
  runtime::Failures failures_;
  std::atomic<Ticket> submitted_ = 0;
  std::atomic<Ticket> completed_ = 0;
  std::atomic<int> running_callbacks_ = 0;
  std::atomic<bool> needs_marker_ = false;
  std::atomic<bool> query_failed_ = false;
  std::atomic<bool> abandoned_ = false;
  std::atomic<bool> cancelled_ = false;
  std::uint64_t resumes_at_ = 0;  ///< The last `Failures::reported` that a resumption was queued for.

  std::mutex mutex_;  // Guards what follows. Never held across a CUDA call.
  std::vector<Owned<CUevent>> spare_events_;
  std::deque<Marker> markers_;
  std::deque<Retired> retired_;
  bool watched_ = false;
};

/// The user data of a host node. It is retired on `timeline`, which therefore outlives it.
class HostCall {
 public:
  HostCall(Timeline& timeline, const std::string& node,
           std::shared_ptr<const runtime::HostFunction> function);

  [[nodiscard]] const std::shared_ptr<const runtime::HostFunction>& function() const { return function_; }
  /// Safe while the function runs.
  void rename(const std::string& node);

  /// A null `call` is a disabled node.
  static void CUDA_CB run(void* call) noexcept;

 private:
  Timeline& timeline_;
  std::shared_ptr<const runtime::HostFunction> function_;
  std::mutex mutex_;  // Guards `node_`.
  std::shared_ptr<const std::string> node_;
};

}  // namespace hotgraph::cuda
