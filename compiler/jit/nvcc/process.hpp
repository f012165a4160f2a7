#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hotgraph::jit {

/// A new folder that only this user can enter. It is removed with its contents.
class TemporaryFolder {
 public:
  /// Throws `DeviceError`.
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Runs `arguments[0]` in `folder`, with no shell and no input, waits for it, and returns all that it
/// printed, or why it could not start.
[[nodiscard]] std::string run_program(const std::vector<std::string>& arguments,
                                      const TemporaryFolder& folder);

}  // namespace hotgraph::jit
