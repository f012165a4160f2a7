#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace hotgraph {

/// Changes whenever a file is written or replaced, even if its size and modification time are kept.
struct FileStamp {
  std::uint64_t inode{};
  std::int64_t size{};
  std::chrono::system_clock::time_point changed{};  ///< `st_ctime`, which no tool can set back.

  bool operator==(const FileStamp&) const = default;
};

/// All zero when there is no such file.
[[nodiscard]] FileStamp file_stamp(const std::filesystem::path& path);

/// Whether `path` leads to a regular file. False, and no exception, when its folder cannot be read.
[[nodiscard]] bool is_file(const std::filesystem::path& path);

/// One name for all the paths that lead to a file, which need not exist yet. Empty if it cannot be resolved.
[[nodiscard]] std::filesystem::path canonical_name(const std::filesystem::path& path);

/// The entries of a folder, sorted; none when it cannot be read.
[[nodiscard]] std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

/// An environment variable, most often a path; empty when it is not set.
[[nodiscard]] std::string environment(const char* name);

/// The whole file, which may be a pipe. Throws an `InputError` that names the file and the cause,
/// also when it holds more than `limit` bytes.
[[nodiscard]] std::string read_file(const std::filesystem::path& path,
                                    std::size_t limit = std::numeric_limits<std::size_t>::max());

/// Whether it is a file that nobody has permission to write.
[[nodiscard]] bool is_read_only(const std::filesystem::path& path);

/// Writes `parts` one after another, so that `path` holds either all of them or what it held before.
/// Makes missing folders and follows a symbolic link. A device or a pipe is written to directly.
/// Throws an `Error` that names the file and the cause, also for a read-only file.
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
