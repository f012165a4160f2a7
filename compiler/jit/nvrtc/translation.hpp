#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/jit/cache/disk_cache.hpp"
#include "compiler/jit/nvrtc/nvrtc.hpp"
#include "compiler/jit/reflect/questions.hpp"

namespace hotgraph::jit {

/// All that NVRTC makes of a program and the questions about it, as the cache keeps it.
struct Translation {
  Code code{};  ///< No bytes when the program has errors.
  std::string separate_ptx{};
  std::string log{};
  std::vector<Answer> answers{};  ///< One for each question.

  /// The PTX that `code` is, or stands for.
  [[nodiscard]] const std::string& ptx() const {
    return code.format == Code::Format::ptx ? code.bytes : separate_ptx;
  }
};

/// A question that NVRTC refuses fails the compile, so it is answered with that error and the compile is
/// repeated without it.
[[nodiscard]] Translation translate(const Nvrtc& nvrtc, const Program& program,
                                    const std::vector<Question>& questions);

[[nodiscard]] DiskCache::Entry to_entry(const Translation& translation);
[[nodiscard]] std::optional<Translation> from_entry(DiskCache::Entry entry, std::size_t question_count);

}  // namespace hotgraph::jit
