#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "engine/runner/frames/frame_source.hpp"

namespace hotgraph::runner {

/// Reads all sources a little ahead of the launches, into a stream's pinned arrays. It keeps them in step,
/// and paces and drops their frames.
class ReadAhead {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Next : std::uint8_t { launched, not_yet, ended };
  using Launch = std::function<void(std::span<const FrameInput>)>;

  ReadAhead(Graph& graph, FrameStream& stream, const std::vector<FramePath>& sources,
            const Options::Frames& options, Wakeup& wakeup);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  /// Calls `launch` with the next frame, if every source has its part. Does not wait. Throws a source's
  /// failure in the place of that frame. After an `InputError`, the next call tries the same frame again.
  Next feed(const Launch& launch);

  /// If `feed` has held a frame back for `--fps` since the last call: when that frame is due.
  [[nodiscard]] std::optional<Clock::time_point> take_due_time() { return std::exchange(held_until_, {}); }

  void set_paused(bool paused);
  [[nodiscard]] bool is_live() const { return is_live_; }
  void rewind();
  /// The frames that were skipped before those that have been launched.
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  /// One source. With none, `--fps` has a lane of empty frames.
  struct Lane {
    std::optional<FramePath> path{};
    std::unique_ptr<FrameSource> source{};
    BufferInfo layout{};  ///< Of the frames that the thread reads.
    // `mutex_` guards these.
    std::deque<HostArray> ready{};
    std::optional<Clock::time_point> due{};  ///< Of its next frame, if it `plays_in_real_time`.
    bool must_restart = true;
    bool is_stopping = false;
    bool has_ended = false;
    std::exception_ptr failure{};

    std::optional<IoThread> thread{};
  };

  /// Whether files stand in for a camera: their lanes keep the time, and drop what the launches miss. In all
  /// other cases `--fps` paces the launches, so that a pipe is still read at its own rate.
  [[nodiscard]] bool plays_in_real_time() const { return period_ && may_drop_ && !has_own_pace_; }
  /// Restarts the lanes whose buffer has a new type or shape, and returns whether there were any.
  bool follow_buffers();
  void stop(Lane& lane);
  [[nodiscard]] Next explain_gap(std::unique_lock<std::mutex>& lock);
  void warn_at_end(const Lane& shortest) const;

  // On a lane's thread.
  void run(Lane& lane, IoThread& thread);
  void read_frames(Lane& lane, IoThread& thread);
  /// Nothing if the buffer has gone, or no longer has the lane's layout.
  [[nodiscard]] std::optional<HostArray> allocate(const Lane& lane);
  /// While paused, a frame is due only when a step lacks it.
  void wait_until_due(Lane& lane, std::unique_lock<std::mutex>& lock);
  void publish(Lane& lane, HostArray frame);

  Graph& graph_;
  FrameStream& stream_;
  Wakeup& wakeup_;
  std::optional<Clock::duration> period_;
  bool may_drop_;
  bool is_live_ = false;
  bool has_own_pace_ = false;
  bool has_launched_ = false;
  Clock::time_point next_launch_{};
  std::optional<Clock::time_point> held_until_;
  std::atomic<std::uint64_t> dropped_ = 0;
  std::mutex allocating_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_paused_ = false;
  bool is_step_waiting_ = false;
  std::uint64_t skipped_ = 0;  ///< Since the last launch.
  std::list<Lane> lanes_;
};

}  // namespace hotgraph::runner
