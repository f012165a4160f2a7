#pragma once

#include <string>
#include <vector>

#include "compiler/jit/reflect/questions.hpp"
#include "compiler/jit/toolchain.hpp"
#include "compiler/jit/unit.hpp"

// What mangled names cannot tell comes from the debug information of a second compile, with `-G`. Its code
// is thrown away.

namespace hotgraph::jit {

/// The structs among a unit's answers, whose members are still unknown.
class Reflection {
 public:
  /// `unit` holds the answers to `questions`, and must outlive this.
  Reflection(const std::vector<Question>& questions, Unit& unit);

  [[nodiscard]] bool is_needed() const { return !subjects_.empty(); }

  /// Compiles `program` for its debug information, and returns that as the cache keeps it.
  /// Throws `InputError` with NVRTC's log when it fails.
  [[nodiscard]] DiskCache::Entry compile(const Nvrtc& nvrtc, Program program) const;
  /// Tells this request from others about the same program.
  [[nodiscard]] std::string cache_key(const std::string& program_key) const;

  /// Gives each of the unit's structs its layout, and likewise what it finds of the unit's state. Throws
  /// `InputError` when the entry does not describe them.
  void apply(DiskCache::Entry entry) const;

 private:
  struct Subject {
    std::string expression;  ///< Names a kernel whose first parameter points to the type.
    DataType* type;
    bool is_variable;  ///< Then the layout is that of the whole variable, even if it is an array.
  };

  Unit& unit_;
  std::vector<Subject> subjects_;
};

}  // namespace hotgraph::jit
