#include "engine/runner/frames/read_ahead.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/runner/system/console.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::runner {
namespace {

constexpr std::size_t frames_ahead = 2;
/// How much of a delay pacing makes up for. More would be a burst of frames after each stall.
constexpr std::chrono::milliseconds most_catching_up{10};

bool same_layout(const auto& a, const auto& b) { return a.type == b.type && a.shape == b.shape; }

}  // namespace

ReadAhead::ReadAhead(Graph& graph, FrameStream& stream, const std::vector<FramePath>& sources,
                     const Options::Frames& options, Wakeup& wakeup)
    : graph_(graph), stream_(stream), wakeup_(wakeup), may_drop_(options.drop) {
  if (options.fps)
    period_ = std::chrono::ceil<Clock::duration>(std::chrono::duration<double>{1 / *options.fps});
  for (const FramePath& path : sources) {
    Lane& lane = lanes_.emplace_back();
    lane.path = path;
    lane.source = FrameSource::open(path);
    is_live_ |= path.is_live();
    has_own_pace_ |= path.kind() == FramePath::Kind::standard ? !is_file("/dev/stdin") : path.is_live();
  }
  if (lanes_.empty() && period_) lanes_.emplace_back();
}

ReadAhead::~ReadAhead() {
  for (Lane& lane : lanes_) stop(lane);
}

ReadAhead::Next ReadAhead::feed(const Launch& launch) {
  follow_buffers();
  std::unique_lock lock(mutex_);
  const bool lacks_a_part = std::ranges::any_of(lanes_, [](const Lane& lane) { return lane.ready.empty(); });
  is_step_waiting_ = is_paused_ && lacks_a_part;
  if (is_step_waiting_) changed_.notify_all();
  if (lacks_a_part) return explain_gap(lock);
  const Clock::time_point now = Clock::now();
  if (is_paused_) next_launch_ = now;  // A step waits for no clock.
  if (now < next_launch_) {
    held_until_ = next_launch_;
    return Next::not_yet;
  }
  std::vector<FrameInput> inputs;
  for (Lane& lane : lanes_) {
    if (lane.path) inputs.emplace_back(lane.path->buffer(), std::move(lane.ready.front()));
    lane.ready.pop_front();
  }
  dropped_ += std::exchange(skipped_, 0);
  lock.unlock();
  changed_.notify_all();
  try {
    launch(inputs);
  } catch (const InputError&) {
    lock.lock();
    for (auto lane = lanes_.begin(); const FrameInput& input : inputs) {
      const std::span bytes{const_cast<std::byte*>(input.bytes.data()), input.bytes.size()};
      lane->ready.push_front({input.type, lane->layout.shape, bytes, input.owner});
      ++lane;
    }
    lock.unlock();
    // Another thread may have resized a buffer just now.
    if (!follow_buffers()) throw;
    return Next::not_yet;
  }
  if (period_ && !plays_in_real_time())
    next_launch_ = (has_launched_ ? std::max(next_launch_, now - most_catching_up) : now) + *period_;
  has_launched_ = true;
  return Next::launched;
}

ReadAhead::Next ReadAhead::explain_gap(std::unique_lock<std::mutex>& lock) {
  const auto is_spent = [](const Lane& lane) { return lane.ready.empty() && lane.has_ended; };
  // A file soon tells whether it ends at the same frame. A pipe may never do so.
  const auto is_undecided = [](const Lane& lane) {
    return lane.ready.empty() && !lane.has_ended && !(lane.path && lane.path->is_live());
  };
  const auto shortest = std::ranges::find_if(lanes_, is_spent);
  if (shortest == lanes_.end() || std::ranges::any_of(lanes_, is_undecided)) return Next::not_yet;
  // If a buffer was resized just before its input ended, the rest may be whole frames after all.
  lock.unlock();
  if (follow_buffers()) return Next::not_yet;
  lock.lock();
  for (Lane& lane : lanes_) {
    if (!is_spent(lane) || !lane.failure) continue;
    lane.must_restart = true;
    std::rethrow_exception(lane.failure);
  }
  warn_at_end(*shortest);
  return Next::ended;
}

void ReadAhead::warn_at_end(const Lane& shortest) const {
  const std::string& label = shortest.path->label();
  if (!has_launched_) console::say(fmt::format("warning: {}: the input is empty", label));
  shortest.source->warn_of_leftovers();
  for (const Lane& lane : lanes_) {
    if (!lane.ready.empty())
      console::say(fmt::format("warning: {} has ended, and {} has more frames", label, lane.path->label()));
  }
}

bool ReadAhead::follow_buffers() {
  bool has_changed = false;
  for (Lane& lane : lanes_) {
    BufferInfo now = lane.path ? lane.path->describe(graph_) : BufferInfo{};
    if (const std::lock_guard lock(mutex_); !lane.must_restart && same_layout(now, lane.layout)) continue;
    stop(lane);
    has_changed = true;
    const std::lock_guard lock(mutex_);
    // What was read ahead is read again, at the new size.
    for (; lane.source && !lane.ready.empty(); lane.ready.pop_back())
      lane.source->put_back(lane.ready.back().bytes);
    lane.layout = std::move(now);
    lane.must_restart = lane.is_stopping = lane.has_ended = false;
    lane.failure = nullptr;
    lane.thread.emplace([this, &lane](IoThread& thread) { run(lane, thread); }, std::chrono::milliseconds{0});
  }
  return has_changed;
}

void ReadAhead::stop(Lane& lane) {
  {
    const std::lock_guard lock(mutex_);
    lane.is_stopping = lane.must_restart = true;
  }
  changed_.notify_all();
  lane.thread.reset();
}

void ReadAhead::set_paused(bool paused) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_paused_, paused) == paused) return;
  is_step_waiting_ = false;
  for (Lane& lane : lanes_) lane.due = std::max(lane.due.value_or(Clock::time_point{}), Clock::now());
  changed_.notify_all();
}

void ReadAhead::rewind() {
  for (Lane& lane : lanes_) stop(lane);
  for (Lane& lane : lanes_) {
    lane.ready.clear();
    if (lane.due) lane.due = std::max(*lane.due, Clock::now());
    if (lane.source) lane.source->rewind();
  }
  skipped_ = 0;
}

void ReadAhead::run(Lane& lane, IoThread& thread) {
  std::exception_ptr failure;
  try {
    read_frames(lane, thread);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  lane.has_ended = !lane.must_restart;
  lane.failure = failure;
  wakeup_.notify();
}

void ReadAhead::read_frames(Lane& lane, IoThread& thread) {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return lane.is_stopping || lane.ready.size() < frames_ahead; });
    if (lane.is_stopping) return;
    lock.unlock();
    std::optional<HostArray> frame = lane.path ? allocate(lane) : HostArray{};
    if (!frame) {
      lock.lock();
      lane.must_restart = true;
      return;
    }
    if (lane.source && !lane.source->read(*frame, thread)) return;
    publish(lane, std::move(*frame));
    wakeup_.notify();
  }
}

std::optional<HostArray> ReadAhead::allocate(const Lane& lane) try {
  const std::lock_guard one_at_a_time(allocating_);
  HostArray frame = stream_.allocate(lane.path->buffer());
  return same_layout(frame, lane.layout) ? std::optional{std::move(frame)} : std::nullopt;
} catch (const InputError&) {
  // `follow_buffers` reports it, unless another reload has brought the buffer back by then.
  return std::nullopt;
}

void ReadAhead::wait_until_due(Lane& lane, std::unique_lock<std::mutex>& lock) {
  while (!lane.is_stopping) {
    const Clock::time_point now = Clock::now();
    const Clock::time_point due = is_paused_ ? now : lane.due.value_or(now);
    if (is_paused_ ? is_step_waiting_ && lane.ready.empty() : due <= now) {
      lane.due = due + period_.value_or(Clock::duration{});
      return;
    }
    is_paused_ ? changed_.wait(lock) : (void)changed_.wait_until(lock, due);
  }
}

void ReadAhead::publish(Lane& lane, HostArray frame) {
  std::unique_lock lock(mutex_);
  // A file waits for its reader, so only a clock can leave that behind.
  const auto drops = [&] { return may_drop_ && (has_own_pace_ || (period_ && !is_paused_)); };
  if (plays_in_real_time()) wait_until_due(lane, lock);
  lane.ready.push_back(std::move(frame));
  const auto has_newer = [](const Lane& each) { return each.ready.size() > 1 && !each.is_stopping; };
  while (drops() && std::ranges::all_of(lanes_, has_newer)) {
    for (Lane& each : lanes_) each.ready.pop_front();
    ++skipped_;
    changed_.notify_all();
  }
}

}  // namespace hotgraph::runner
