#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/diagnostics.hpp"

namespace hotgraph::dsl {

/// Takes the reader's mistakes, and knows what is being read. Reading goes on after a mistake, with a blank
/// in place of the wrong part; the `Item` around it then tells that it must be left out.
class Reporter {
 public:
  /// While it lives, mistakes are about `kind 'name'`. Both texts must outlive it.
  class Subject {
   public:
    Subject(Reporter& reporter, std::string_view kind, std::string_view name) : reporter_(reporter) {
      reporter_.subjects_.push_back({kind, name});
    }
    Subject(const Subject&) = delete;
    Subject& operator=(const Subject&) = delete;
    ~Subject() { reporter_.subjects_.pop_back(); }

   private:
    Reporter& reporter_;
  };

  /// A subject that can be left out by itself: its flaws do not count against the item around it.
  class Item {
   public:
    Item(Reporter& reporter, std::string_view kind, std::string_view name)
        : subject_(reporter, kind, name), reporter_(reporter), flaws_before_(reporter.flaws_) {}
    ~Item() { reporter_.flaws_ = flaws_before_; }

    [[nodiscard]] bool is_sound() const { return reporter_.flaws_ == flaws_before_; }

   private:
    Subject subject_;
    Reporter& reporter_;
    std::size_t flaws_before_;
  };

  /// Messages start with their subject when they have no file to point into, or with `always_name_subject`.
  explicit Reporter(Diagnostics& diagnostics, bool always_name_subject = false)
      : diagnostics_(diagnostics), always_name_subject_(always_name_subject) {}

  void error(const Position& where, std::string message, std::string hint = {});
  void error(const PipelineError& error);
  /// Spoils the current item without a word, because it uses something whose mistake is already reported.
  void leave_out() { ++flaws_; }

  /// Grows with every mistake and every `leave_out`, up to the end of the current item.
  [[nodiscard]] std::size_t flaws() const { return flaws_; }
  [[nodiscard]] std::size_t errors() const { return errors_; }
  /// False once so much is wrong that the search for hints would be wasted.
  [[nodiscard]] bool wants_hints() const;

 private:
  struct Named {
    std::string_view kind;
    std::string_view name;
  };

  [[nodiscard]] std::string describe_subject() const;
  void add(Diagnostic diagnostic);

  Diagnostics& diagnostics_;
  bool always_name_subject_;
  std::vector<Named> subjects_;
  std::size_t flaws_ = 0;
  std::size_t errors_ = 0;
};

}  // namespace hotgraph::dsl
