#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/jit/architecture.hpp"
#include "compiler/jit/compiled_unit.hpp"
#include "compiler/jit/module_request.hpp"

// The code in a pack. It holds only what a compiler alone can tell; the rest is read from the PTX again.

namespace hotgraph::jit {

struct Target;
class Toolchain;

/// A file of a pack. Null where there is none.
using Blob = std::shared_ptr<const std::string>;

struct PackedUnit {
  std::string name{};
  Blob ptx{};
  Blob cubin{};  ///< Only of a precompiled unit, which has no PTX.
  bool is_source{};
  bool is_relocatable{};
  // As in `CompiledUnit`.
  std::map<std::string, KernelSignature> kernels{};
  std::map<std::string, Variable> variables{};
  std::map<std::string, std::string> unusable{};
  std::map<std::string, std::shared_ptr<const TypeLayout>> state{};
};

/// A module or a generated kernel, for one target.
struct PackedBuild {
  std::optional<Architecture> gpu{};  ///< Nothing for the CPU backend.
  std::vector<PackedUnit> units{};
  Blob cubin{};  ///< The units, linked.
  Blob ptx{};    ///< What link-time optimisation made of them, which may round otherwise than their own PTX.
  /// The kernels of `cubin` that may be merged, as PTX that leaves the assembler no choice in rounding.
  std::vector<Blob> exact_ptx{};
  std::vector<std::string> assembler_options{};
};

/// A module with one value for each of its defines.
struct PackedModule {
  std::string name{};  ///< Its `ModuleRequest::declaration`.
  std::map<std::string, std::string> defines{};
  std::vector<std::string> searched{};  ///< The kernels that it was asked for, found or not.
  bool needs_files{};                   ///< Otherwise the pipeline's text is all of its source.
  std::vector<PackedBuild> builds{};
};

struct PackedKernel {
  std::string symbol{};
  std::string source_digest{};
  std::vector<KernelDescription> computes{};  ///< None for one that a graph can do without.
  std::vector<PackedBuild> builds{};
};

struct PackedCode {
  std::string file{};  ///< For messages.
  int cuda_major{};    ///< Of the compiler.
  std::vector<PackedModule> modules{};
  std::vector<PackedKernel> kernels{};

  /// The kernel that was compiled from this very source, or else one that computes the same. Null if none.
  [[nodiscard]] const PackedKernel* find_kernel(const ModuleRequest& request) const;
};

[[nodiscard]] std::string source_digest(const ModuleRequest& request);
/// That of a kernel with a fixed name and source, such as `hotgraph_swap`.
[[nodiscard]] KernelDescription describe_builtin(const std::string& symbol);

/// Answers a request from its pack. Returns null if the pack lacks the code, which can be compiled instead.
/// Throws `PipelineError` if it cannot, and `InputError` if the pack has nothing for the target.
[[nodiscard]] std::shared_ptr<const CompiledModule> unpack_module(const ModuleRequest& request,
                                                                  const Target& target, Toolchain& toolchain);

}  // namespace hotgraph::jit
