#pragma once

#include <chrono>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace hotgraph::runner {

/// An open file descriptor, or none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// The error in `errno`.
[[nodiscard]] std::error_code last_error();

/// Passes on the result of a system call, or throws an `Error`: "cannot ACTION: CAUSE".
int checked(int result, std::string_view action);

/// Blocks until all of `text` is written, or the write fails.
[[nodiscard]] std::error_code write_all(int descriptor, std::string_view text) noexcept;

/// Whether any of them has input, or has ended, within the time.
bool wait_readable(std::initializer_list<int> descriptors,
                   std::optional<std::chrono::milliseconds> timeout = std::nullopt);

/// Whether the path leads to what is open as `descriptor`. A device's own name does not count, since any
/// number may share /dev/null.
[[nodiscard]] bool is_open_as(const std::string& path, int descriptor);

/// Whether what is written to it can no longer reach anyone.
[[nodiscard]] bool reader_is_gone(int descriptor);

}  // namespace hotgraph::runner
