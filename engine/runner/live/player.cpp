#include "engine/runner/live/player.hpp"

#include <algorithm>
#include <utility>

#include "engine/runner/frames/frame_path.hpp"
#include "engine/runner/frames/frame_source.hpp"
#include "engine/runner/system/console.hpp"
#include "engine/runner/system/interrupts.hpp"

namespace hotgraph::runner {

Player::Player(Graph& graph, const Options& options, const UpdateCounter& updates, bool paused)
    : graph_(graph),
      options_(options),
      launcher_(graph, options.run.step, &updates),
      left_(options.run.launches.value_or(Launcher::without_end)) {
  if (options.frames.any()) {
    refuse_params_in_paths(options, graph);
    pump_.emplace(graph, options);
  }
  set_paused(paused);
}

std::exception_ptr Player::advance() {
  const std::lock_guard turn(turn_);
  if (retry_due_.exchange(false) && now_.state == State::failed && !is_hopeless_) {
    go_on();
    publish();
  }
  if (now_.has_work && now_.state == State::running) play(paused_ ? 0 : left_);
  if (is_hopeless_) std::rethrow_exception(now_.failure);
  std::exception_ptr failure = std::exchange(unreported_, nullptr);
  if (failure) publish();
  return failure;
}

std::unique_lock<FairMutex> Player::take_turn() {
  std::unique_lock turn(turn_);
  if (in_flight_) play(0);
  return turn;
}

/// With `most` at 0, it only delivers the frames in flight. A failure becomes the state.
std::uint64_t Player::play(std::uint64_t most) {
  const auto began = LaunchMeter::Clock::now();
  std::uint64_t made = 0;
  try {
    try {
      if (most > 0) made = pump_ ? pump_->advance(most) : launcher_.launch_batch(most);
      if (pump_) in_flight_ = most > 0 || !pump_->drain();
    } catch (const CutFrame&) {
      // A save in mid-clip may have resized the frames. The replay tells whether the whole clip fits.
      if (!replay_due_) throw;
    }
    meter_.add(made, began);
    left_ -= std::min(left_, made);
    now_.launches += made;
    has_launched_ |= made > 0;
    conclude();
  } catch (const Error& error) {
    interrupts::check();
    now_.state = State::failed;
    now_.failure = unreported_ = std::current_exception();
    in_flight_ = false;
    const bool lost_a_sink = dynamic_cast<const console::OutputError*>(&error) != nullptr;
    is_hopeless_ =
        error.fatal() || lost_a_sink || (pump_ && pump_->ended() && !(options_.run.watch && can_replay()));
  }
  publish();
  return made;
}

void Player::conclude() {
  const bool ended = pump_ ? pump_->ended() : launcher_.ended();
  if (!ended && (left_ > 0 || in_flight_)) return;
  in_flight_ = false;
  now_.state = ended && !(options_.run.watch && can_replay()) ? State::ended : State::finished;
  if (now_.state == State::finished && (replay_due_ || (is_endless() && has_launched_))) begin_round();
}

void Player::begin_round() {
  if (can_replay()) {
    // Each pass over a clip gives what a new run would.
    graph_.reset();
    pump_->rewind();
  }
  left_ = options_.run.launches.value_or(Launcher::without_end);
  has_launched_ = replay_due_ = false;
  now_.state = State::running;
  now_.failure = nullptr;
}

bool Player::can_replay() const { return !options_.frames.sources.empty() && pump_->can_rewind(); }

bool Player::is_endless() const {
  const Options::Run& run = options_.run;
  return !run.launches && (options_.frames.sources.empty() || (run.watch && run.launches_given));
}

void Player::go_on() {
  if (now_.state == State::ended || is_hopeless_) throw InputError("the run has ended");
  if (now_.state == State::finished) begin_round();
  retry_due_ = false;
  now_.state = State::running;
  now_.failure = nullptr;
}

void Player::set_paused(bool paused) {
  paused_ = paused;
  if (pump_) pump_->set_paused(paused);
  publish();
}

void Player::pause() {
  const std::lock_guard turn(turn_);
  set_paused(true);
}

void Player::resume() {
  const std::lock_guard turn(turn_);
  go_on();
  set_paused(false);
}

bool Player::step(const std::function<void()>& check) {
  // About a second, since each `play` waits 20 ms for a source or a sink. A slow launch does not count.
  constexpr int most_waits = 50;
  constexpr const char* round_is_over =
      "the round has finished, so there is nothing to step to; 'resume' begins another";
  std::unique_lock turn(turn_);
  check();
  if (now_.state == State::finished) throw InputError(round_is_over);
  go_on();
  set_paused(true);
  std::uint64_t made = 0;
  // Someone else may resume, or `advance` may take the frame to its end.
  const auto is_waiting = [&] {
    return paused_ && now_.state == State::running && (made == 0 || in_flight_);
  };
  for (int waits = 0; waits < most_waits && is_waiting(); ++waits) {
    made += play(std::min(left_, 1 - made));
    if (!is_waiting()) break;
    turn.unlock();
    check();
    turn.lock();
  }
  if (now_.failure) std::rethrow_exception(now_.failure);
  if (made == 0 && now_.state == State::finished) throw InputError(round_is_over);
  if (made == 0 && is_waiting())
    throw InputError("no frame has come: a source is idle or a sink has stalled, so nothing was launched");
  return !is_waiting();
}

void Player::replay() {
  const std::lock_guard turn(turn_);
  if (now_.state == State::ended || is_hopeless_) return;
  if (options_.frames.sources.empty() || now_.state != State::running) {
    begin_round();
  } else {
    replay_due_ = has_launched_ && can_replay();
  }
  ++now_.round;
  now_.launches = 0;
  publish();
}

void Player::publish() {
  const bool launches = now_.state == State::running && !paused_;
  now_.has_work = launches || in_flight_ || unreported_;
  if (!launches) meter_.interrupt();
  const std::lock_guard lock(published_mutex_);
  published_ = now_;
  if (now_.state == State::running && paused_) published_.state = State::paused;
}

Player::Position Player::position() const {
  const std::lock_guard lock(published_mutex_);
  Position position = published_;
  position.has_work |= retry_due_;
  return position;
}

std::optional<FrameCounters> Player::frames() const {
  return pump_ ? std::optional{pump_->counters()} : std::nullopt;
}

}  // namespace hotgraph::runner
