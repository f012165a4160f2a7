#include "engine/runner/system/descriptor.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

#include "hotgraph/error.hpp"

namespace hotgraph::runner {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::error_code last_error() { return {errno, std::generic_category()}; }

int checked(int result, std::string_view action) {
  if (result < 0) throw Error(fmt::format("cannot {}: {}", action, last_error().message()));
  return result;
}

std::error_code write_all(int descriptor, std::string_view text) noexcept {
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      // Whoever shares the descriptor made it non-blocking.
      pollfd wanted{descriptor, POLLOUT};
      poll(&wanted, 1, -1);
    } else if (errno != EINTR) {
      return last_error();
    }
  }
  return {};
}

bool wait_readable(std::initializer_list<int> descriptors, std::optional<std::chrono::milliseconds> timeout) {
  std::vector<pollfd> wanted;
  for (const int descriptor : descriptors) wanted.push_back({descriptor, POLLIN});
  for (;;) {
    const int ready = poll(wanted.data(), wanted.size(), timeout ? static_cast<int>(timeout->count()) : -1);
    if (ready >= 0 || errno != EINTR) return checked(ready, "wait for input") > 0;
  }
}

bool is_open_as(const std::string& path, int descriptor) {
  struct stat named {};
  struct stat opened {};
  if (lstat(path.c_str(), &named) != 0 || S_ISCHR(named.st_mode)) return false;
  return stat(path.c_str(), &named) == 0 && fstat(descriptor, &opened) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

bool reader_is_gone(int descriptor) {
  // With no events asked for, poll reports only a hang-up or an error.
  pollfd wanted{descriptor};
  return poll(&wanted, 1, 0) > 0;
}

}  // namespace hotgraph::runner
