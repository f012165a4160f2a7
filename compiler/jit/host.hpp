#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hotgraph::jit {

/// An environment variable; empty when it is not set.
[[nodiscard]] std::string environment(const char* name);

/// Changes whenever the file is written or replaced, even if its size and modification time are kept.
/// Empty when there is no such file.
[[nodiscard]] std::string file_stamp(const std::filesystem::path& path);

/// The same for every path that leads to one file or folder. Empty when there is none.
[[nodiscard]] std::string file_identity(const std::filesystem::path& path);

/// Whether `path` leads to a regular file that we may look at.
[[nodiscard]] bool is_file(const std::filesystem::path& path);

/// What a folder holds, sorted; nothing when it cannot be read.
[[nodiscard]] std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

}  // namespace hotgraph::jit
