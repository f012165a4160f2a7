#include "runtime/support/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <random>
#include <system_error>

#include "hotgraph/error.hpp"

namespace hotgraph {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const noexcept { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

void write_parts(const fs::path& path, std::initializer_list<std::string_view> parts) {
  File file{std::fopen(path.c_str(), "wbxe")};
  if (!file) throw_errno();
  for (const std::string_view part : parts) {
    if (!part.empty() && std::fwrite(part.data(), 1, part.size(), file.get()) != part.size()) throw_errno();
  }
  if (std::fclose(file.release()) != 0) throw_errno();
}

thread_local const std::atomic<bool>* cancel_of_waits = nullptr;

/// Waits a moment, or until `descriptor` takes more. It may be -1.
void wait_for_reader(int descriptor) {
  constexpr int moment_ms = 2;
  if (cancel_of_waits != nullptr && *cancel_of_waits)
    throw std::system_error(std::make_error_code(std::errc::operation_canceled));
  pollfd wanted{descriptor, POLLOUT, 0};
  poll(&wanted, 1, moment_ms);
}

/// Nothing blocks in the kernel, where a cancel could not reach it. A regular file keeps what it holds.
void write_directly(const fs::path& path, fs::file_status status,
                    std::initializer_list<std::string_view> parts) {
  const int flags = O_WRONLY | O_NONBLOCK | O_CLOEXEC | (fs::is_regular_file(status) ? O_APPEND : 0);
  int descriptor = -1;
  while ((descriptor = open(path.c_str(), flags)) < 0) {
    if (!fs::is_fifo(status) || errno != ENXIO) throw_errno();
    wait_for_reader(-1);
  }
  const std::unique_ptr<const int, void (*)(const int*)> closer{&descriptor,
                                                                [](const int* own) { close(*own); }};
  for (std::string_view part : parts) {
    while (!part.empty()) {
      if (const ssize_t written = write(descriptor, part.data(), part.size()); written >= 0) {
        part.remove_prefix(static_cast<std::size_t>(written));
      } else if (errno == EAGAIN) {
        wait_for_reader(descriptor);
      } else if (errno != EINTR) {
        throw_errno();
      }
    }
  }
}

/// The file that `path` leads to, which need not exist. Nothing for an open descriptor such as /dev/stderr,
/// whose file must not be replaced: it may be a log that the shell has redirected the stream to.
std::optional<fs::path> follow_links(fs::path path) {
  while (fs::is_symlink(path)) {
    const fs::path folder = fs::canonical(fs::absolute(path).parent_path());
    if (folder.native().starts_with("/proc/")) return std::nullopt;
    path = folder / fs::read_symlink(path);
  }
  return path;
}

void replace(const fs::path& target, std::initializer_list<std::string_view> parts) {
  if (target.has_parent_path()) fs::create_directories(target.parent_path());
  const fs::path temporary =
      target.parent_path() / fmt::format(".hotgraph-{}-{:08x}.tmp", getpid(), std::random_device{}());
  try {
    write_parts(temporary, parts);
    if (const auto old = fs::status(target); fs::exists(old)) fs::permissions(temporary, old.permissions());
    fs::rename(temporary, target);
  } catch (...) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
    throw;
  }
}

}  // namespace

FileStamp file_stamp(const fs::path& path) {
  using namespace std::chrono;
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  const auto changed = seconds(status.st_ctim.tv_sec) + nanoseconds(status.st_ctim.tv_nsec);
  return {status.st_ino, status.st_size, system_clock::time_point(changed)};
}

std::filesystem::path canonical_name(const std::filesystem::path& path) {
  std::error_code unknown;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path), unknown);
}

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

bool is_read_only(const fs::path& path) {
  using enum fs::perms;
  std::error_code unreadable;
  const fs::file_status status = fs::status(path, unreadable);
  return fs::is_regular_file(status) &&
         (status.permissions() & (owner_write | group_write | others_write)) == none;
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry{folder, error}; !error && entry != fs::directory_iterator{};
       entry.increment(error))
    paths.push_back(entry->path());
  std::ranges::sort(paths);
  return paths;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string read_file(const fs::path& path, std::size_t limit) {
  const auto refuse = [&](const std::string& cause) {
    return InputError(fmt::format("cannot read '{}': {}", path.string(), cause));
  };
  const auto too_large = [&] {
    return refuse(fmt::format("it is larger than the limit of {} MiB", limit >> 20));
  };

  const File file{std::fopen(path.c_str(), "rbe")};
  if (!file) throw refuse(std::generic_category().message(errno));
  std::string text;
  std::error_code unknown_size;
  if (const auto size = fs::file_size(path, unknown_size); !unknown_size) {
    if (size > limit) throw too_large();
    text.reserve(size);
  }
  std::array<char, 1 << 16> chunk;
  while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    if (count > limit - text.size()) throw too_large();
    text.append(chunk.data(), count);
  }
  if (std::ferror(file.get()) != 0) throw refuse(std::generic_category().message(errno));
  return text;
}

void write_file(const fs::path& path, std::initializer_list<std::string_view> parts) {
  // A rename would replace it all the same.
  if (is_read_only(path)) throw Error(fmt::format("cannot write '{}': it is read-only", path.string()));
  try {
    const fs::file_status status = fs::status(path);
    const std::optional<fs::path> target = follow_links(path);
    if (target && (!fs::exists(status) || fs::is_regular_file(status))) return replace(*target, parts);
    write_directly(path, status, parts);
  } catch (const std::system_error& error) {
    const bool is_cancelled = error.code() == std::errc::operation_canceled;
    throw Error(fmt::format("cannot write '{}': {}", path.string(),
                            is_cancelled ? "stopped while waiting for its reader" : error.code().message()));
  }
}

CancellableWaits::CancellableWaits(const std::atomic<bool>& cancel) { cancel_of_waits = &cancel; }

CancellableWaits::~CancellableWaits() { cancel_of_waits = nullptr; }

}  // namespace hotgraph
