#include "engine/runner/frames/source_files.hpp"

#include <fmt/core.h>
#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "hotgraph/error.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::runner::source_files {
namespace {

namespace fs = std::filesystem;

/// Names sort as these do when their numbers are compared by value: `f9` before `f10`.
std::string natural_key(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  std::string key;
  while (!name.empty()) {
    const std::size_t length = std::min(name.find_first_not_of(digits), name.size());
    key += length == 0 ? std::string(1, name.front()) : fmt::format("{:0>32}", name.substr(0, length));
    name.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return key;
}

std::vector<std::string> files_matching(const std::string& pattern) {
  glob_t found{};
  std::set<std::pair<std::string, std::string>> sorted;
  if (glob(pattern.c_str(), GLOB_MARK | GLOB_NOSORT | GLOB_TILDE, nullptr, &found) == 0) {
    for (const std::string_view name : std::span{found.gl_pathv, found.gl_pathc}) {
      if (!name.ends_with('/')) sorted.emplace(natural_key(name), name);
    }
  }
  globfree(&found);
  std::vector<std::string> files;
  files.reserve(sorted.size());
  for (const auto& entry : sorted) files.push_back(entry.second);
  return files;
}

struct Known {
  std::mutex mutex;
  std::map<std::string, std::vector<std::string>> matches;

  std::set<std::pair<std::string, std::string>> sources;  ///< The flag and the first file of each.
  /// A series may have very many files, so they are listed only once something is about to be written.
  std::vector<FramePath> unlisted;
  // The flags that read each file. A series has its first missing name too, which would be its next frame.
  std::map<std::string, std::string> by_name;
  std::map<std::pair<dev_t, ino_t>, std::string> by_hard_link;

  void list(const FramePath& source) {
    // A name such as `{launch % 8}` comes round for ever.
    constexpr int most_repeats = 1000;
    std::set<std::string> seen;
    int repeats = 0;
    for (std::uint64_t frame = 0; repeats < most_repeats && (frame == 0 || source.is_series()); ++frame) {
      const std::string name = source.kind() == FramePath::Kind::standard ? "/dev/stdin" : source.file(frame);
      struct stat file {};
      const bool exists = stat(name.c_str(), &file) == 0;
      if (name.empty() || (exists && !S_ISREG(file.st_mode))) return;
      by_name.emplace(canonical_name(name), source.label());
      if (!exists) return;
      if (file.st_nlink > 1) by_hard_link.emplace(std::pair{file.st_dev, file.st_ino}, source.label());
      repeats = seen.insert(name).second ? 0 : repeats + 1;
    }
  }

  /// Null if no source reads it.
  [[nodiscard]] const std::string* reader_of(const fs::path& path) {
    for (const FramePath& source : std::exchange(unlisted, {})) list(source);
    if (by_name.empty()) return nullptr;
    if (const auto named = by_name.find(canonical_name(path)); named != by_name.end()) return &named->second;
    struct stat file {};
    if (stat(path.c_str(), &file) != 0) return nullptr;
    const auto linked = by_hard_link.find({file.st_dev, file.st_ino});
    return linked == by_hard_link.end() ? nullptr : &linked->second;
  }
};

/// Never destroyed, since launches may still save while the process exits.
Known& known() {
  static Known& all = *new Known;
  return all;
}

}  // namespace

std::vector<std::string> matching(const std::string& pattern) {
  const std::lock_guard lock{known().mutex};
  const auto [entry, is_new] = known().matches.try_emplace(pattern);
  if (is_new) entry->second = files_matching(pattern);
  return entry->second;
}

void protect(const FramePath& source) {
  const std::lock_guard lock{known().mutex};
  if (known().sources.emplace(source.label(), source.file()).second) known().unlisted.push_back(source);
}

void refuse_overwriting(const fs::path& file, std::string_view writer) {
  const std::lock_guard lock{known().mutex};
  if (const std::string* reader = known().reader_of(file))
    throw InputError(
        fmt::format("{} would overwrite '{}', which is read by {}", writer, file.string(), *reader));
}

}  // namespace hotgraph::runner::source_files
