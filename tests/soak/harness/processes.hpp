#pragma once

#include <sys/mman.h>
#include <sys/types.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

// A fault on the GPU ends all work of its process. So the soak's first process never opens a device, and
// forks those that do.

namespace hotgraph::soak {

/// One `T` that this process shares with those that it forks later.
template <class T>
[[nodiscard]] std::shared_ptr<T> make_shared_between_processes() {
  void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return {new (memory) T{}, [](T* shared) { munmap(shared, sizeof(T)); }};
}

/// Text that can stand in such a `T`. What does not fit is dropped.
class SharedText {
 public:
  void clear() { size_ = 0; }
  void append(std::string_view text) { size_ += text.copy(letters_.data() + size_, letters_.size() - size_); }
  [[nodiscard]] std::string_view view() const { return {letters_.data(), size_}; }

 private:
  std::size_t size_ = 0;
  std::array<char, std::size_t{1} << 18> letters_{};
};

/// Runs `body` in a new process, which does not outlive this one. What it throws is printed.
[[nodiscard]] pid_t start_process(const std::function<void()>& body);

struct Ending {
  pid_t process{};
  std::string problem;  ///< Empty when its body returned.
};

inline constexpr pid_t any_process = -1;
[[nodiscard]] Ending wait_for(pid_t awaited);

/// Prints the stack and ends this process, as one that hangs, unless it is destroyed within two minutes.
class Watchdog {
 public:
  Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();
};

}  // namespace hotgraph::soak
