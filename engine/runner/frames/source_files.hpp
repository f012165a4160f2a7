#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "engine/runner/frames/frame_path.hpp"

// Keeps the files that this process reads its frames from apart from those that it writes. Thread-safe.

namespace hotgraph::runner::source_files {

/// What matched when the pattern was first asked for, before any sink wrote a file. `f9` comes before `f10`.
[[nodiscard]] std::vector<std::string> matching(const std::string& pattern);

/// Adds a source to those that `refuse_overwriting` knows.
void protect(const FramePath& source);

/// Throws `InputError` if the file holds frames of a source. The check before the launches is not enough: it
/// follows a series only so far, and an update may change the path of a `save` node.
void refuse_overwriting(const std::filesystem::path& file, std::string_view writer);

}  // namespace hotgraph::runner::source_files
