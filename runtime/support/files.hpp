#pragma once

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>

namespace hotgraph {

/// The whole file, which may be a pipe. Throws an `InputError` that names the file and the cause,
/// also when it holds more than `limit` bytes.
[[nodiscard]] std::string read_file(const std::filesystem::path& path,
                                    std::size_t limit = std::numeric_limits<std::size_t>::max());

/// Writes `parts` one after another, so that `path` holds either all of them or what it held before.
/// Makes missing folders and follows a symbolic link. A device or a pipe is written to directly.
/// Throws an `Error` that names the file and the cause.
void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

/// While it lives, this thread's `write_file` throws once `cancel` is set, if it is waiting for a pipe's
/// reader.
class CancellableWaits {
 public:
  explicit CancellableWaits(const std::atomic<bool>& cancel);
  CancellableWaits(const CancellableWaits&) = delete;
  CancellableWaits& operator=(const CancellableWaits&) = delete;
  ~CancellableWaits();
};

}  // namespace hotgraph
