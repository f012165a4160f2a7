#pragma once

#include <string>
#include <vector>

#include "compiler/jit/reflect/name_queries.hpp"

// Neither a mangled name nor DWARF has a kernel's default arguments. So the unit is compiled once more, with
// a probe that launches the kernel from the device and gives it as few arguments as it takes. The probe's PTX
// stores the others as constants. It never runs.

namespace hotgraph::jit {

class DefaultArguments {
 public:
  /// `unit` holds the results of `queries`, and must outlive this.
  DefaultArguments(const ModuleRequest& module, const std::vector<NameQuery>& queries, CompiledUnit& unit);

  /// CUDA C++ to put after the unit's source. Empty when no node leaves an argument out.
  [[nodiscard]] const std::string& probes() const { return probes_; }
  /// Gives each parameter its default, if that is a constant. Throws `InputError` for PTX that it cannot
  /// read.
  void apply(std::string ptx) const;

 private:
  std::string probes_;
  std::vector<KernelSignature*> kernels_;
};

}  // namespace hotgraph::jit
