#include "tests/soak/harness/soak.hpp"

#include <atomic>
#include <cstdlib>
#include <map>

#include "tests/soak/harness/processes.hpp"

namespace hotgraph::soak {
namespace {

bool is_fatal(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr && ours->fatal();
}

Case case_of(const Hunt& hunt, unsigned seed) {
  if (hunt.family == Family::model) return model::make_case(seed, hunt.profile);
  return user_kernels::make_case(seed, hunt.profile.has_gpu);
}

struct Progress {
  std::atomic<std::uint64_t> started;
  std::atomic<unsigned> passed;
  std::atomic<bool> is_over;
};

/// What one process is doing.
struct Worker {
  unsigned seed{};
  bool optimizes{};
  SharedText log;
  SharedText failure;
};

void work(const Hunt& hunt, const Trial& trial, Progress& progress, Worker& worker) try {
  while (!progress.is_over && Clock::now() < hunt.deadline) {
    const std::uint64_t number = progress.started++;
    if (number >= hunt.pipelines) return;
    worker.seed = hunt.first_seed + static_cast<unsigned>(number);
    const Case subject = case_of(hunt, worker.seed);
    for (const bool optimizes : {true, false}) {
      // Such a trial has a graph of each sort already.
      if (!optimizes && hunt.family == Family::user_kernels) continue;
      worker.optimizes = optimizes;
      const Watchdog watchdog;
      worker.log.clear();
      trial(subject, optimizes, [&](const std::string& text) { worker.log.append(text); });
    }
    ++progress.passed;
  }
} catch (const std::exception& error) {
  progress.is_over = true;
  worker.failure.append(error.what());
}

/// Processes that run pipelines while it lives, whatever comes of them. Some faults need a shared device.
class Neighbours {
 public:
  Neighbours(const Hunt& hunt, const Trial& trial) {
    const auto keep_busy = [&] {
      while (!progress_->is_over) {
        const auto seed = hunt.first_seed + static_cast<unsigned>(progress_->started++);
        try {
          const Watchdog watchdog;
          trial(case_of(hunt, seed), true, [](const std::string&) {});
        } catch (const std::exception& error) {
          if (is_fatal(error)) return;
        }
      }
    };
    // More would slow the shrinking down.
    const unsigned count = hunt.profile.has_gpu ? std::min(hunt.processes - 1, 3U) : 0;
    while (processes_.size() < count) processes_.push_back(start_process(keep_busy));
  }
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;
  ~Neighbours() {
    progress_->is_over = true;
    for (const pid_t process : processes_) static_cast<void>(wait_for(process));
  }

 private:
  std::shared_ptr<Progress> progress_ = make_shared_between_processes<Progress>();
  std::vector<pid_t> processes_;
};

enum class Verdict : std::uint8_t { passed, invalid, failed };

/// A process that takes over from one that was lost gives the same answers up to there, and so goes on from
/// the same case.
struct Shrinking {
  std::array<Verdict, 1 << 16> verdicts{};
  std::size_t count{};
  bool is_in_trial{};
  SharedText log;
  SharedText smallest;

  void record(Verdict verdict, std::string_view message) {
    is_in_trial = false;
    verdicts.at(count++) = verdict;
    if (verdict == Verdict::passed || verdict != verdicts[0]) return;
    smallest = log;
    smallest.append(message);
  }
};

void judge(const Case& subject, bool optimizes, const Trial& trial, Shrinking& shrinking) try {
  // A race is not lost every time.
  for (int tries = shrinking.count == 0 ? 20 : 2; tries > 0; --tries) {
    const Watchdog watchdog;
    shrinking.log.clear();
    shrinking.is_in_trial = true;
    trial(subject, optimizes, [&](const std::string& text) { shrinking.log.append(text); });
  }
  shrinking.record(Verdict::passed, {});
} catch (const PipelineError& error) {
  shrinking.record(Verdict::invalid, error.what());
} catch (const std::exception& error) {
  shrinking.record(Verdict::failed, error.what());
  if (is_fatal(error)) std::_Exit(EXIT_FAILURE);
}

}  // namespace

Outcome run_pipelines(const Hunt& hunt, const Trial& trial) {
  const auto progress = make_shared_between_processes<Progress>();
  std::map<pid_t, std::shared_ptr<Worker>> workers;
  while (workers.size() < std::min(hunt.processes, hunt.pipelines)) {
    const auto worker = make_shared_between_processes<Worker>();
    workers[start_process([&] { work(hunt, trial, *progress, *worker); })] = worker;
  }
  Outcome outcome;
  for (std::size_t ended = 0; ended < workers.size(); ++ended) {
    const Ending ending = wait_for(any_process);
    const Worker& worker = *workers.at(ending.process);
    const std::string message{worker.failure.view().empty() ? ending.problem : worker.failure.view()};
    if (message.empty()) continue;
    progress->is_over = true;
    outcome.failures.push_back({worker.seed, worker.optimizes, message, std::string{worker.log.view()}});
  }
  outcome.passed = progress->passed;
  std::ranges::sort(outcome.failures, {}, &Failure::seed);
  return outcome;
}

std::optional<std::string> shrink_failure(const Hunt& hunt, const Failure& failure, const Trial& trial) {
  const Case subject = case_of(hunt, failure.seed);
  const Neighbours neighbours{hunt, trial};
  const auto shrinking = make_shared_between_processes<Shrinking>();
  const auto go_on = [&] {
    std::size_t asked = 0;
    const auto fails = [&](const Case& candidate) {
      if (asked == shrinking->count) {
        if (asked > 0 && Clock::now() >= hunt.deadline) return false;
        judge(candidate, failure.optimizes, trial, *shrinking);
      }
      const Verdict verdict = shrinking->verdicts[asked++];
      return verdict != Verdict::passed && verdict == shrinking->verdicts[0];
    };
    if (fails(subject)) static_cast<void>(shrink(subject, fails));
  };
  for (;;) {
    const std::size_t before = shrinking->count;
    const Ending ending = wait_for(start_process(go_on));
    if (shrinking->is_in_trial) shrinking->record(Verdict::failed, ending.problem);
    if (ending.problem.empty() || shrinking->count == before) break;
  }
  if (shrinking->verdicts[0] == Verdict::passed) return std::nullopt;
  return std::string{shrinking->smallest.view()};
}

}  // namespace hotgraph::soak
