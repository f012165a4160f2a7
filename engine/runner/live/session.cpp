#include "engine/runner/live/session.hpp"

#include <sys/eventfd.h>

#include <utility>

#include "engine/runner/frames/frame_source.hpp"
#include "engine/runner/system/interrupts.hpp"

namespace hotgraph::runner {

LiveSession::LiveSession(const Options& options, Engine& engine, Graph& graph, FileWatcher* watcher,
                         bool is_served)
    : options_(options),
      is_served_(is_served),
      engine_(engine),
      graph_(graph),
      wakeups_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")),
      player_(graph, options, updates_, is_served && !options.run.launches_given && !options.frames.any()),
      reloader_(graph, options, updates_, watcher),
      node_times_(graph) {}

bool LiveSession::advance() {
  interrupts::check();
  node_times_.rest_if_unused();
  try {
    if (reloader_.poll()) {
      cut_frame_ = nullptr;
      player_.replay();
    }
  } catch (const Error&) {
    survive(std::current_exception(), "the graph stays live");
  }
  if (!player_.position().has_work || reloader_.may_be_half_read()) {
    wait_readable({wakeups_.get(), interrupts::descriptor()},
                  options_.run.watch ? FileWatcher::interval : std::chrono::seconds{1});
    eventfd_t ignored = 0;
    eventfd_read(wakeups_.get(), &ignored);
  } else if (const std::exception_ptr failure = player_.advance()) {
    try {
      std::rethrow_exception(failure);
    } catch (const CutFrame&) {
      cut_frame_ = failure;
    } catch (const Error&) {
      report(failure);
    }
  }
  if (cut_frame_ && !reloader_.is_busy()) report(std::exchange(cut_frame_, nullptr));
  return player_.position().state != Player::State::ended;
}

void LiveSession::report(const std::exception_ptr& failure) const {
  survive(failure, is_served_ ? "the graph stays live, and launches again after 'resume' or the next change"
                              : "the graph stays live, and launches again after the next save");
}

void LiveSession::wake() const { eventfd_write(wakeups_.get(), 1); }

LiveSession::Version LiveSession::version() {
  const std::lock_guard lock(version_mutex_);
  // Each term only grows. It is read first, so a change that overtakes `describe` is seen next time.
  const std::uint64_t number = 1 + updates_.ended + graph_.stats().optimized_instantiations;
  // Describing a large graph holds its lock for too long to do it at every poll.
  if (number != version_.number) version_ = {number, graph_.describe().params};
  return version_;
}

}  // namespace hotgraph::runner
