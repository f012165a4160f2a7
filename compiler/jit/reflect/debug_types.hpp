#pragma once

#include <map>
#include <memory>
#include <utility>

#include "compiler/jit/reflect/debug_info.hpp"
#include "compiler/jit/reflect/type_layout.hpp"

namespace hotgraph::jit {

/// Makes layouts of the types in NVRTC's debug information.
class DebugTypes {
 public:
  explicit DebugTypes(const DebugInfo& info) : info_(info) {}

  /// A pointer member gets its pointee. The pointers inside that pointee do not, so a layout has no cycles.
  [[nodiscard]] std::shared_ptr<const TypeLayout> layout_of(const DebugEntry* type,
                                                            bool follows_pointers = true);

 private:
  [[nodiscard]] TypeLayout read(const DebugEntry& type, bool follows_pointers);
  [[nodiscard]] TypeLayout read_array(const DebugEntry& type, bool follows_pointers);
  [[nodiscard]] TypeLayout read_record(const DebugEntry& type, bool follows_pointers);
  [[nodiscard]] TypeLayout read_pointer(const DebugEntry& type);

  const DebugInfo& info_;
  std::map<std::pair<const DebugEntry*, bool>, std::shared_ptr<const TypeLayout>> known_;
};

}  // namespace hotgraph::jit
