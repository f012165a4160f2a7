#pragma once

#include <string>
#include <vector>

#include "compiler/jit/compiled_unit.hpp"
#include "compiler/jit/reflect/name_queries.hpp"
#include "compiler/jit/toolchain.hpp"

// A mangled name does not give a struct's members. They come from the DWARF of a second compile, with `-G`,
// whose code is thrown away.

namespace hotgraph::jit {

/// The same program to PTX, with none of the options that set how much is optimized or described.
[[nodiscard]] Program without_debug_options(Program program);

/// Finds the member layouts of the structs that a unit's requested kernels and variables use, and the
/// parameters of the kernels whose declarations are asked for.
class Reflection {
 public:
  /// `unit` holds the results of `queries`, and must outlive this.
  Reflection(const ModuleRequest& module, const std::vector<NameQuery>& queries, CompiledUnit& unit);

  [[nodiscard]] bool is_needed() const { return !subjects_.empty() || !declarations_.empty(); }

  /// Compiles `program` for its debug information, and returns that as the cache keeps it.
  /// Throws `InputError` with NVRTC's log when it fails.
  [[nodiscard]] DiskCache::Entry compile(const Frontend& frontend, Program program) const;
  /// Covers the program, and the structs that are asked about.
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

  struct Declaration {
    std::string expression;  ///< Names the kernel.
    KernelSignature* kernel;
  };

  [[nodiscard]] std::vector<std::string> expressions() const;

  CompiledUnit& unit_;
  std::vector<Declaration> declarations_;
  std::vector<Subject> subjects_;
};

}  // namespace hotgraph::jit
