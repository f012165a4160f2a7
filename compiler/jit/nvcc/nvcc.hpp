#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compiler/jit/nvrtc/includes.hpp"
#include "compiler/jit/nvrtc/nvrtc.hpp"

namespace hotgraph::jit {

/// Compiles a program to PTX with nvcc, and assembles that with NVRTC.
///
/// nvcc hands its arguments to a shell, and many of its options name a program. So its command line holds
/// only options from a fixed list, with plain values, and fixed file names. Macros and paths reach it as
/// source text and as symbolic links.
class Nvcc final : public Frontend {
 public:
  /// With `is_file`, nvcc reads the program from the file of its name.
  Nvcc(std::filesystem::path executable, const Nvrtc& assembler, SearchPath search, bool is_file)
      : executable_(std::move(executable)),
        assembler_(assembler),
        search_(std::move(search)),
        is_file_(is_file) {}

  [[nodiscard]] NvrtcOutput compile(const Program& program,
                                    const std::vector<std::string>& name_expressions) const override;

  /// Every file that the last successful compile read, the system's headers too.
  [[nodiscard]] const std::vector<std::string>& files_read() const { return files_read_; }

 private:
  std::filesystem::path executable_;
  const Nvrtc& assembler_;
  SearchPath search_;
  bool is_file_;
  mutable std::vector<std::string> files_read_;
};

}  // namespace hotgraph::jit
