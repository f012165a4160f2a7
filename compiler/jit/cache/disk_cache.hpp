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

/// Lists of strings by digest, one checksummed file each. Any number of threads and processes may share
/// a folder. A folder or an entry that cannot be used only ever costs a miss.
class DiskCache {
 public:
  using Entry = std::vector<std::string>;

  /// An empty `folder` means `HOTGRAPH_CACHE_DIR`, else the user's cache folder.
  DiskCache(std::filesystem::path folder, const WarningHandler& on_warning);

  [[nodiscard]] std::optional<Entry> find(const std::string& key) const;
  void store(const std::string& key, const Entry& entry);
  /// After a `store`, removes the entries unused for longest until the rest fit `HOTGRAPH_CACHE_MAX_MB`.
  void evict();

  [[nodiscard]] Finding inspect() const;

 private:
  [[nodiscard]] std::filesystem::path path_of(const std::string& key) const;

  std::filesystem::path folder_;  ///< Empty when the user has no home.
  std::uint64_t limit_;
  std::atomic<bool> has_grown_ = false;
};

}  // namespace hotgraph::jit
