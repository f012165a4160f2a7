#pragma once

#include <atomic>
#include <string_view>

// A child of `fork` inherits objects without their threads, mutexes that those threads held, and a CUDA
// driver that fails every call. So it must neither use nor destroy what its parent made.

namespace hotgraph::runtime {

/// Remembers which process created an object. Checking it takes no system call.
class OwnerProcess {
 public:
  OwnerProcess() noexcept;

  [[nodiscard]] bool is_current() const noexcept;
  /// In a child, throws an `Error` that says that `subject` cannot be used there.
  void require(std::string_view subject) const {
    if (!is_current()) refuse_after_fork(subject);
  }

  [[noreturn]] static void refuse_after_fork(std::string_view subject);

 private:
  unsigned forks_;
};

/// A singleton that is never destroyed. A child of `fork` gets a new one.
template <class T>
[[nodiscard]] T& per_process() {
  struct Slot {
    OwnerProcess home;
    T value;
  };
  static std::atomic<Slot*> latest = nullptr;
  Slot* slot = latest.load();
  if (slot != nullptr && slot->home.is_current()) return slot->value;
  auto* const made = new Slot;
  if (latest.compare_exchange_strong(slot, made)) return made->value;
  delete made;
  return slot->value;
}

}  // namespace hotgraph::runtime
