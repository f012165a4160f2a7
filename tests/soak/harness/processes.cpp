#include "tests/soak/harness/processes.hpp"

#include <execinfo.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace hotgraph::soak {
namespace {

/// Shows where the process stands, and lets the signal end it.
void print_stack(int signal) {
  std::array<void*, 64> frames{};
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
  static_cast<void>(std::raise(signal));
}

}  // namespace

pid_t start_process(const std::function<void()>& body) {
  static_cast<void>(std::fflush(nullptr));
  const pid_t process = fork();
  if (process < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (process > 0) return process;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  int status = EXIT_SUCCESS;
  try {
    body();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    status = EXIT_FAILURE;
  }
  const Watchdog watchdog;
  std::exit(status);  // NOLINT(concurrency-mt-unsafe): hotgraph allows it with live graphs.
}

Ending wait_for(pid_t awaited) {
  int status = 0;
  const pid_t process = waitpid(awaited, &status, 0);
  if (process < 0) throw std::system_error(errno, std::generic_category(), "wait");
  if (WIFEXITED(status)) {
    return {process, status == 0 ? "" : fmt::format("the process ended with status {}", WEXITSTATUS(status))};
  }
  if (WTERMSIG(status) == SIGALRM) return {process, "it hangs"};
  return {process, fmt::format("the process was ended by signal {}", WTERMSIG(status))};
}

Watchdog::Watchdog() {
  struct sigaction action {};
  action.sa_handler = print_stack;
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(SIGALRM, &action, nullptr);
  alarm(120);
}

Watchdog::~Watchdog() { alarm(0); }

}  // namespace hotgraph::soak
