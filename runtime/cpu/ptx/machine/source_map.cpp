#include "runtime/cpu/ptx/machine/source_map.hpp"

#include <fmt/core.h>

#include <filesystem>

namespace hotgraph::ptx {
namespace {

namespace fs = std::filesystem;

bool is_toolkit_header(const fs::path& file) {
  std::error_code error;
  // A header that is not on this machine is built into NVRTC, or belongs to the toolkit that made the PTX.
  if (!fs::exists(file, error)) return file.extension() != ".cu" && file.extension() != ".yaml";
  for (fs::path folder = file.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / "cuda_runtime.h", error) || fs::exists(folder / "cuda/std/version", error)) {
      return true;
    }
  }
  return false;
}

/// NVRTC makes every path absolute.
std::string shortened(const fs::path& file) {
  std::error_code error;
  const fs::path relative = file.lexically_relative(fs::current_path(error));
  return relative.empty() || *relative.begin() == ".." ? file : relative;
}

}  // namespace

std::string users_line(std::span<const Site> stack) {
  struct Line {
    std::string_view file;
    std::uint64_t number;
  };
  std::vector<Line> lines;
  for (const Site& site : stack) {
    for (auto index = site.statement->source_line; index;) {
      const SourceLine& line = site.unit->source_lines[*index];
      const auto file = site.unit->files.find(line.file);
      if (file != site.unit->files.end() && line.line != 0) lines.push_back({file->second, line.line});
      index = line.inlined_at;
    }
  }
  for (const Line& line : lines) {
    if (line.file == lines.back().file || !is_toolkit_header(line.file)) {
      return fmt::format("{}:{}", shortened(line.file), line.number);
    }
  }
  return fmt::format("line {} of the PTX of '{}'", stack.front().statement->line, stack.front().unit->name);
}

}  // namespace hotgraph::ptx
