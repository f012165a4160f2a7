#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hotgraph/error.hpp"
#include "hotgraph/toolchain.hpp"

namespace hotgraph::jit {

/// Maps a digest to a list of strings, with one checksummed file for each entry. Any number of threads and
/// processes may share a folder. A damaged entry or an unusable folder is a cache miss, never an error.
class DiskCache {
 public:
  using Entry = std::vector<std::string>;

  /// An empty `folder` means `HOTGRAPH_CACHE_DIR`, else the user's cache folder.
  DiskCache(std::filesystem::path folder, const WarningHandler& on_warning);

  [[nodiscard]] std::optional<Entry> find(const std::string& key) const;
  void store(const std::string& key, const Entry& entry);
  /// If anything was stored, removes the least recently used entries until the rest fit
  /// `HOTGRAPH_CACHE_MAX_MB`.
  void evict();

  [[nodiscard]] Finding inspect() const;

 private:
  [[nodiscard]] std::filesystem::path path_of(const std::string& key) const;

  std::filesystem::path folder_;  ///< Empty when the user has no home.
  std::uint64_t limit_;
  std::atomic<bool> has_grown_ = false;
};

}  // namespace hotgraph::jit
