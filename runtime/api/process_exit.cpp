#include "runtime/api/process_exit.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>

#include "hotgraph/process.hpp"
#include "runtime/api/backend.hpp"
#include "runtime/api/cleanup.hpp"

namespace hotgraph::runtime {
namespace {

using namespace std::chrono_literals;

struct Watchlist {
  std::mutex mutex;
  std::vector<std::weak_ptr<QueuedWork>> entries;
};

Watchlist& watchlist() { return per_process<Watchlist>(); }

std::atomic<int> stop_signal = 0;
std::atomic<bool> has_abandoned = false;

/// While it lives, the signals that stop a process set `stop_signal`, whatever the program had made of them.
class SignalCatcher {
 public:
  SignalCatcher() {
    struct sigaction note {};
    note.sa_handler = [](int number) { stop_signal = number; };
    note.sa_flags = SA_RESTART;
    sigset_t caught;
    sigemptyset(&caught);
    for (std::size_t k = 0; k < signals.size(); ++k) {
      sigaction(signals[k], nullptr, &actions_[k]);
      if (actions_[k].sa_handler == SIG_IGN) continue;
      sigaction(signals[k], &note, nullptr);
      sigaddset(&caught, signals[k]);
    }
    pthread_sigmask(SIG_UNBLOCK, &caught, &mask_);
  }
  SignalCatcher(const SignalCatcher&) = delete;
  SignalCatcher& operator=(const SignalCatcher&) = delete;
  ~SignalCatcher() {
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
    for (std::size_t k = 0; k < signals.size(); ++k) sigaction(signals[k], &actions_[k], nullptr);
  }

 private:
  static constexpr std::array signals{SIGINT, SIGTERM, SIGHUP};

  std::array<struct sigaction, signals.size()> actions_{};
  sigset_t mask_{};
};

void die_of(int number) {
  std::signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(number);
}

std::vector<std::shared_ptr<QueuedWork>> live_work() {
  std::vector<std::shared_ptr<QueuedWork>> live;
  const std::lock_guard lock{watchlist().mutex};
  for (const auto& entry : watchlist().entries) {
    if (auto work = entry.lock()) live.push_back(std::move(work));
  }
  return live;
}

bool becomes_idle(std::chrono::milliseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!std::ranges::all_of(live_work(), &QueuedWork::idle)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

/// Returns the most launches that it may have cost.
std::uint64_t abandon_what_is_left() {
  std::uint64_t launches = 0;
  for (const auto& work : live_work()) {
    work->failures().warn_if_unreported("the process exited");
    if (!inside_host_function() && work->idle()) continue;
    launches += work->most_launches_left();
    work->abandon();
  }
  return launches;
}

/// Returns false when a signal came first.
bool wait_for_queued_work() {
  std::vector<std::function<bool()>> ends;
  for (const auto& work : live_work()) {
    if (!work->idle()) ends.push_back(work->mark_end());
  }
  if (ends.empty()) return true;
  const SignalCatcher catcher;
  const auto notice_time = std::chrono::steady_clock::now() + 2s;
  bool owes_notice = isatty(STDERR_FILENO) != 0;
  while (stop_signal == 0) {
    std::erase_if(ends, [](const auto& has_ended) { return has_ended(); });
    if (ends.empty()) return true;
    if (std::chrono::steady_clock::now() > notice_time && std::exchange(owes_notice, false))
      std::fputs("hotgraph: finishing the queued launches; Ctrl-C abandons them\n", stderr);
    std::this_thread::sleep_for(1ms);
  }
  return false;
}

}  // namespace

void watch_until_exit(std::weak_ptr<QueuedWork> work) {
  const std::lock_guard lock{watchlist().mutex};
  auto& entries = watchlist().entries;
  if (entries.size() == entries.capacity()) {
    std::erase_if(entries, [](const auto& entry) { return entry.expired(); });
  }
  entries.push_back(std::move(work));
}

void settle_at_exit() noexcept {
  static std::atomic_flag settled;
  if (settled.test_and_set()) return;
  finish_all_graphs();
  // Unless it was interrupted, what is left now is from threads that go on launching.
  if (!has_abandoned) (void)abandon_what_is_left();
  if (stop_signal != 0) die_of(stop_signal);
  if (!inside_host_function() && becomes_idle(500ms)) finish_cleanup(2s);
  stop_cleanup(1s);
}

}  // namespace hotgraph::runtime

namespace hotgraph {

bool wait_for_all_graphs(std::chrono::milliseconds timeout) { return runtime::becomes_idle(timeout); }

void finish_all_graphs() {
  if (runtime::has_abandoned) return;
  // A callback that calls `exit` would wait for itself.
  if (runtime::inside_host_function() || !runtime::wait_for_queued_work()) abandon_all_graphs();
}

void abandon_all_graphs() {
  if (runtime::has_abandoned.exchange(true)) return;
  const std::uint64_t left = runtime::abandon_what_is_left();
  if (left == 0) return;
  std::fputs(fmt::format(
                 "hotgraph: interrupted; abandoned up to {} queued launch{}, with what {} would have saved\n",
                 left, left == 1 ? "" : "es", left == 1 ? "it" : "they")
                 .c_str(),
             stderr);
}

}  // namespace hotgraph
