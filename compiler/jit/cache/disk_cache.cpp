#include "compiler/jit/cache/disk_cache.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "compiler/jit/cache/digest.hpp"
#include "compiler/jit/text.hpp"
#include "runtime/support/bytes.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/terminal.hpp"

namespace hotgraph::jit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view format_name = "hotgraph kernel cache 1";
constexpr std::string_view extension = ".hgk";
constexpr std::size_t digest_length = 64;
constexpr std::uint64_t default_limit_mib = 1024;
constexpr std::size_t largest_entry = std::size_t{1} << 31U;
constexpr auto longest_write = std::chrono::hours{1};

fs::path default_folder() {
  if (fs::path chosen = environment("HOTGRAPH_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path caches = environment("XDG_CACHE_HOME"); caches.is_absolute())
    return caches / "hotgraph/kernels";
  if (const fs::path home = environment("HOME"); !home.empty()) return home / ".cache/hotgraph/kernels";
  return {};
}

std::uint64_t limit_mib(const WarningHandler& on_warning) {
  const std::string text = environment("HOTGRAPH_CACHE_MAX_MB");
  if (text.empty()) return default_limit_mib;
  if (const auto number = leading_number(text); number && std::ranges::all_of(text, is_digit)) return *number;
  warn(on_warning,
       fmt::format("HOTGRAPH_CACHE_MAX_MB is '{}', not a whole number; using {}", text, default_limit_mib));
  return default_limit_mib;
}

/// Covers the key too, so that an entry under another's name is refused.
std::string checksum(const std::string& key, std::string_view body) {
  return Digest{}.add(format_name).add(key).add(body).finish();
}

std::string encode(const DiskCache::Entry& entry) {
  std::string body;
  for (const std::string& field : entry) {
    const std::uint64_t size = field.size();
    body.append(reinterpret_cast<const char*>(&size), sizeof size).append(field);
  }
  return body;
}

DiskCache::Entry decode(std::string_view body) {
  DiskCache::Entry entry;
  while (!body.empty()) {
    const auto size = load_at<std::uint64_t>(body);
    entry.emplace_back(slice_at(body, sizeof size, size));
    body.remove_prefix(sizeof size + size);
  }
  return entry;
}

struct StoredFile {
  fs::path path;
  std::uint64_t size;
  fs::file_time_type used;
};

bool is_entry_name(const std::string& name) {
  return name.find_first_not_of("0123456789abcdef") == digest_length &&
         name.substr(digest_length) == extension;
}

bool is_temporary_name(const std::string& name) {
  return name.starts_with(".hotgraph-") && name.ends_with(".tmp");
}

std::vector<StoredFile> list_files(const fs::path& folder, bool (*has_our_name)(const std::string&)) {
  std::vector<StoredFile> files;
  for (fs::path& path : list_folder(folder)) {
    if (!has_our_name(path.filename().string())) continue;
    std::error_code no_size, no_time;
    const std::uint64_t size = fs::file_size(path, no_size);
    const fs::file_time_type used = fs::last_write_time(path, no_time);
    if (!no_size && !no_time) files.push_back({std::move(path), size, used});
  }
  return files;
}

std::uint64_t total_size(const std::vector<StoredFile>& files) {
  std::uint64_t total = 0;
  for (const StoredFile& file : files) total += file.size;
  return total;
}

void discard(const fs::path& path) {
  std::error_code already_gone;
  fs::remove(path, already_gone);
}

}  // namespace

DiskCache::DiskCache(fs::path folder, const WarningHandler& on_warning)
    : folder_(folder.empty() ? default_folder() : std::move(folder)), limit_(limit_mib(on_warning) << 20U) {}

fs::path DiskCache::path_of(const std::string& key) const { return folder_ / (key + std::string{extension}); }

std::optional<DiskCache::Entry> DiskCache::find(const std::string& key) const {
  const fs::path path = path_of(key);
  if (folder_.empty() || !is_file(path)) return std::nullopt;
  try {
    const std::string bytes = read_file(path, largest_entry);
    const std::string_view expected = slice_at(bytes, 0, digest_length);
    const std::string_view body = std::string_view{bytes}.substr(digest_length);
    if (checksum(key, body) != expected) return std::nullopt;
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    return decode(body);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void DiskCache::store(const std::string& key, const Entry& entry) {
  if (folder_.empty()) return;
  has_grown_ = true;
  const std::string body = encode(entry);
  if (body.size() + digest_length > limit_) return;
  const fs::path path = path_of(key);
  // `write_file` would write through a link or into a pipe.
  if (std::error_code absent; !fs::is_regular_file(fs::symlink_status(path, absent)) && !absent)
    discard(path);
  try {
    write_file(path, {checksum(key, body), body});
  } catch (const Error&) {
    // A full or read-only disk only costs time, and `inspect` tells of it.
  }
}

void DiskCache::evict() {
  if (!has_grown_.exchange(false)) return;
  for (const StoredFile& file : list_files(folder_, is_temporary_name)) {
    if (file.used < fs::file_time_type::clock::now() - longest_write) discard(file.path);
  }
  std::vector<StoredFile> entries = list_files(folder_, is_entry_name);
  std::ranges::sort(entries, {}, &StoredFile::used);
  std::uint64_t total = total_size(entries);
  for (const StoredFile& entry : entries) {
    if (total <= limit_) break;
    discard(entry.path);
    total -= entry.size;
  }
}

Finding DiskCache::inspect() const {
  const auto unusable = [](const std::string& cause) {
    return Finding{.subject = "cache",
                   .detail = cause + "; every run compiles its kernels again",
                   .remedy = "set HOTGRAPH_CACHE_DIR to a folder that you can write to"};
  };
  if (folder_.empty()) return unusable("there is no home folder");
  const fs::path trial = folder_ / ".hotgraph-trial.tmp";
  try {
    write_file(trial, {});
    discard(trial);
  } catch (const Error&) {
    return unusable(fmt::format("'{}' cannot be written to", folder_.string()));
  }
  const std::vector<StoredFile> entries = list_files(folder_, is_entry_name);
  return {.subject = "cache",
          .ok = true,
          .detail = fmt::format("{} (entries: {}; {:.1f} of {} MiB)", folder_.string(), entries.size(),
                                static_cast<double>(total_size(entries)) / 0x1p20, limit_ >> 20U)};
}

}  // namespace hotgraph::jit
