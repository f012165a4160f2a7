#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <thread>

namespace hotgraph::runner {

/// A progress line on stderr. It appears only on a terminal, and only once a run has lasted a while.
class Progress {
 public:
  /// `launches` is for each point; nothing means without end.
  Progress(std::size_t points, std::optional<std::uint64_t> launches);

  void begin_point(std::size_t index);
  void count_launches(std::uint64_t count) { launched_ += count; }

 private:
  void draw_until(const std::stop_token& stop) const;
  [[nodiscard]] std::string describe() const;

  std::size_t points_;
  std::optional<std::uint64_t> launches_;
  std::atomic<std::size_t> point_ = 0;
  std::atomic<std::uint64_t> launched_ = 0;
  std::jthread painter_;  ///< Its own thread keeps the clock going through one long launch.
};

}  // namespace hotgraph::runner
