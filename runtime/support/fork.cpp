#include "runtime/support/fork.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include "hotgraph/error.hpp"

namespace hotgraph::runtime {
namespace {

/// Changes only in a new child, which has one thread.
unsigned forks_so_far = 0;

}  // namespace

OwnerProcess::OwnerProcess() noexcept : forks_(forks_so_far) {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks_so_far; });
}

bool OwnerProcess::is_current() const noexcept { return forks_ == forks_so_far; }

void OwnerProcess::refuse_after_fork(std::string_view subject) {
  throw Error(fmt::format(
      "{} was set up before a fork, and cannot be used in the child process; fork first, or start the child "
      "afresh, as Python's multiprocessing does with the 'spawn' method",
      subject));
}

}  // namespace hotgraph::runtime
