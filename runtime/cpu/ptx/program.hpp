#pragma once

#include <map>
#include <memory>
#include <vector>

#include "runtime/cpu/ptx/loader/function_builder.hpp"

namespace hotgraph::ptx {

/// Linked units, whose functions are translated when a kernel first needs them. One thread at a time may call
/// it; what it has returned stays valid and unchanged for as long as it lives.
class Program {
 public:
  explicit Program(std::vector<std::unique_ptr<const TranslationUnit>> units) : linker_(std::move(units)) {}

  [[nodiscard]] const Linker& linker() const { return linker_; }

  /// Throws `PtxError` when the kernel, or anything that it can call, cannot be run.
  [[nodiscard]] KernelCode prepare(const Symbol& kernel);

 private:
  const Translation& translation_of(const Symbol& function);
  std::vector<const Symbol*> callees_of(const Translation& caller);

  Linker linker_;
  std::map<const Symbol*, Translation> translations_;
  std::optional<std::vector<const Symbol*>> address_taken_;
};

}  // namespace hotgraph::ptx
