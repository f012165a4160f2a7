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

/// Lists its files only once some file is about to be replaced, since a series may have very many.
class Protected {
 public:
  explicit Protected(FramePath source) : source_(std::move(source)) {}

  [[nodiscard]] const std::string& label() const { return source_.label(); }

  [[nodiscard]] bool has(const std::filesystem::path& canonical) {
    for (; listed_ == 0 || source_.is_series(); ++listed_) {
      std::error_code missing;
      std::filesystem::path file = std::filesystem::canonical(source_.file(listed_), missing);
      if (missing) break;
      files_.insert(std::move(file).native());
    }
    return files_.contains(canonical.native());
  }

 private:
  FramePath source_;
  std::uint64_t listed_ = 0;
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
  if (source.is_live()) return;
  const std::lock_guard lock{known().mutex};
  known().sources.try_emplace({source.label(), source.file()}, source);
}

void refuse_overwriting(const std::filesystem::path& file, std::string_view writer) {
  std::error_code missing;
  const std::filesystem::path canonical = std::filesystem::canonical(file, missing);
  if (missing) return;
  const std::lock_guard lock{known().mutex};
  for (auto& [key, source] : known().sources) {
    if (source.has(canonical))
      throw InputError(
          fmt::format("{} would overwrite '{}', which is read by {}", writer, file.string(), source.label()));
  }
}

}  // namespace hotgraph::runner::source_files
