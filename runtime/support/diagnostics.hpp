#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hotgraph/error.hpp"
#include "runtime/support/position.hpp"

namespace hotgraph {

[[nodiscard]] Diagnostic diagnose(const Position& where, std::string message, std::string hint = {});

/// Throws a `PipelineError` with one diagnostic.
[[noreturn]] void fail(const Position& where, std::string message, std::string hint = {});

/// Collects mistakes so that one run reports them all. Drops repeats, and keeps at most 100.
class Diagnostics {
 public:
  void add(Diagnostic diagnostic);
  void add(const Position& where, std::string message, std::string hint = {});
  void add(const PipelineError& error);

  /// Runs `step` and collects the `PipelineError` that it throws. Returns whether it finished.
  template <class Step>
  bool attempt(Step&& step) {
    try {
      step();
      return true;
    } catch (const PipelineError& error) {
      add(error);
      return false;
    }
  }

  [[nodiscard]] bool empty() const { return found_.empty(); }
  /// Whether further mistakes would go unreported, so that looking for them can stop.
  [[nodiscard]] bool full() const;
  /// Throws a `PipelineError` with everything collected, sorted by position.
  void throw_if_any() const;

 private:
  std::vector<Diagnostic> found_;
};

/// "did you mean 'x'?" for the nearest of `known`; otherwise a list of them when they are few, or nothing.
[[nodiscard]] std::string suggest(std::string_view name, std::span<const std::string> known);

/// A broken invariant of ours: throws an `Error` that says so. No input should get here.
[[noreturn]] void internal_error(std::string_view what);

/// Text pasted from a web page or a chat can hold characters that look like a space, like nothing or like
/// the dash of a list, and that a parser takes for letters. Names one that may explain an error at `where`,
/// or that the error's `wording` quotes. Empty when there is none.
[[nodiscard]] std::string lookalike_hint(const Position& where, std::string_view wording);

}  // namespace hotgraph
