#include "engine/runner/frames/source_files.hpp"

#include <fmt/core.h>
#include <glob.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string_view>
#include <utility>

#include "hotgraph/error.hpp"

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

/// Lists its files only once something is about to be written, since a series may have very many.
class Protected {
 public:
  explicit Protected(FramePath source) : source_(std::move(source)) {}

  [[nodiscard]] const std::string& label() const { return source_.label(); }

  /// Also true for the first file that a numbered series lacks, which would become its next frame.
  [[nodiscard]] bool has(const fs::path& canonical) {
    list_new_files();
    std::error_code absent;
    const auto is_same = [&](const std::string& file) { return fs::equivalent(file, canonical, absent); };
    return files_.contains(canonical.native()) ||
           (fs::is_regular_file(canonical, absent) && fs::hard_link_count(canonical, absent) > 1 &&
            std::ranges::any_of(files_, is_same));
  }

 private:
  void list_new_files() {
    // A name such as `{launch % 8}` comes round for ever.
    constexpr int most_repeats = 1000;
    for (; repeats_ < most_repeats && (listed_ == 0 || source_.is_series()); ++listed_) {
      const std::string name =
          source_.kind() == FramePath::Kind::standard ? "/dev/stdin" : source_.file(listed_);
      std::error_code unknown;
      const fs::file_status status = fs::status(name, unknown);
      if (name.empty() || fs::is_other(status)) return;
      const bool is_new = files_.insert(fs::weakly_canonical(fs::absolute(name), unknown)).second;
      if (!fs::exists(status)) return;
      repeats_ = is_new ? 0 : repeats_ + 1;
    }
  }

  FramePath source_;
  std::uint64_t listed_ = 0;
  int repeats_ = 0;
  std::set<std::string> files_;
};

struct Known {
  std::mutex mutex;
  std::map<std::string, std::vector<std::string>> matches;
  std::map<std::pair<std::string, std::string>, Protected> sources;  ///< By flag and first file.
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
  known().sources.try_emplace({source.label(), source.file()}, source);
}

void refuse_overwriting(const fs::path& file, std::string_view writer) {
  std::error_code unknown;
  const fs::path canonical = fs::weakly_canonical(fs::absolute(file), unknown);
  if (unknown) return;
  const std::lock_guard lock{known().mutex};
  for (auto& [key, source] : known().sources) {
    if (source.has(canonical))
      throw InputError(
          fmt::format("{} would overwrite '{}', which is read by {}", writer, file.string(), source.label()));
  }
}

}  // namespace hotgraph::runner::source_files
