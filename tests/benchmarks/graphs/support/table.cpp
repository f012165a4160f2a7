#include "tests/benchmarks/graphs/support/table.hpp"

#include <fmt/core.h>

#include <cstdio>

namespace hotgraph::bench {
namespace {

std::string describe(const Timing& timing) {
  return fmt::format("{} {}", timing.name, timing.failure.empty() ? duration(timing.seconds) : "failed");
}

void print_now(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace

Row slowdown(std::string measure, const Timing& ours, const Timing& baseline, std::optional<double> most,
             std::span<const Timing> others) {
  const double ratio = ours.seconds / baseline.seconds;
  return {std::move(measure),
          duration(ours.seconds),
          describe(baseline),
          fmt::format("{:.3f} ×", ratio),
          most ? fmt::format("≤ {} ×", *most) : "",
          most ? std::optional{ratio <= *most} : std::nullopt,
          others};
}

Row speedup(std::string measure, const Timing& ours, const Timing& baseline, double least,
            std::span<const Timing> others) {
  const double ratio = baseline.seconds / ours.seconds;
  return {std::move(measure),
          duration(ours.seconds),
          describe(baseline),
          fmt::format("{:.2f} × as fast", ratio),
          fmt::format("≥ {} ×", least),
          ratio >= least,
          others};
}

Row within(double seconds, Row row, const Timing& ours) {
  row.target = "≤ " + duration(seconds);
  row.met = ours.seconds <= seconds;
  return row;
}

std::string duration(double seconds) {
  const bool is_short = seconds < 1e-3;
  const double number = seconds * (is_short ? 1e6 : 1e3);
  return fmt::format("{:.{}f} {}", number, number < 10 ? 2 : number < 100 ? 1 : 0, is_short ? "µs" : "ms");
}

std::string grouped(long number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", grouped(number / 1000), number % 1000);
}

void Table::start() const {
  if (!is_silent)
    print_now(
        "\n| Measure | hotgraph | Baseline | Ratio | Target | Verdict | Others "
        "|\n|---|---|---|---|---|---|---|\n");
}

void Table::add(const Row& row) {
  std::string others;
  for (const Timing& other : row.others) {
    others += (others.empty() ? "" : "; ") + describe(other);
    if (other.failure.empty()) continue;
    ++failures;
    fmt::print(stderr, "{}: {}: {}\n", row.measure, other.name, other.failure);
  }
  if (is_silent) return;
  if (row.met) ++(*row.met ? met : missed);
  const char* verdict = !row.met ? "" : *row.met ? "met" : "**missed**";
  print_now(fmt::format("| {} | {} | {} | {} | {} | {} | {} |\n", row.measure, row.ours, row.baseline,
                        row.ratio, row.target, verdict, others));
}

void Table::fail(const std::string& what, const std::string& reason) {
  ++failures;
  fmt::print(stderr, "{}: {}\n", what, reason);
  if (!is_silent) print_now(fmt::format("| {} | | | | | **failed** | |\n", what));
}

}  // namespace hotgraph::bench
