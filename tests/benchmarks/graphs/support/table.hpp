#pragma once

#include <optional>
#include <span>
#include <string>

#include "tests/benchmarks/graphs/support/race.hpp"

namespace hotgraph::bench {

struct Row {
  std::string measure;
  std::string ours;
  std::string baseline{};
  std::string ratio{};
  std::string target{};
  std::optional<bool> met{};
  std::span<const Timing> others{};
};

/// Times as `ours / baseline`, which should be at most `most`.
[[nodiscard]] Row slowdown(std::string measure, const Timing& ours, const Timing& baseline,
                           std::optional<double> most, std::span<const Timing> others = {});
/// Times as `baseline / ours`, which should be at least `least`.
[[nodiscard]] Row speedup(std::string measure, const Timing& ours, const Timing& baseline, double least,
                          std::span<const Timing> others = {});

/// `row`, with the target that `ours` takes at most `seconds`.
[[nodiscard]] Row within(double seconds, Row row, const Timing& ours);

/// `0.58 µs`, `96.2 ms`.
[[nodiscard]] std::string duration(double seconds);
/// `10,000`.
[[nodiscard]] std::string grouped(long number);

/// Prints Markdown a row at a time, and keeps the score. It is plain data, so processes can share it.
struct Table {
  bool is_silent{};
  int met{};
  int missed{};
  int failures{};

  void start() const;
  void add(const Row& row);
  void fail(const std::string& what, const std::string& reason);
};

}  // namespace hotgraph::bench
