#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/jit/compiled_module.hpp"

namespace hotgraph::jit {

/// Something that a unit defines or needs, as a linker sees it.
struct Symbol {
  enum class Kind : std::uint8_t { kernel, function, global, constant };
  enum class Binding : std::uint8_t { local, weak, strong, undefined };

  std::string name{};
  Kind kind{};
  Binding binding{};
  std::uint32_t size{};                 ///< Of a variable.
  std::vector<Parameter> parameters{};  ///< Of a kernel, all raw.
  bool waits{};                         ///< Of a kernel in a cubin: as `waits_before_any_access`.
  RequiredShape required{};             ///< Of a kernel.

  [[nodiscard]] bool is_defined() const { return binding != Binding::undefined; }
  [[nodiscard]] bool is_variable() const { return kind == Kind::global || kind == Kind::constant; }
};

[[nodiscard]] inline Parameter raw_parameter(std::uint32_t offset, std::uint32_t size) {
  return {.kind = Parameter::Kind::raw,
          .type = {.size = size},
          .offset = offset,
          .size = size,
          .spelling = std::to_string(size) + " bytes"};
}

[[nodiscard]] inline bool is_raw(const KernelSignature& signature) {
  return !signature.parameters.empty() && signature.parameters.front().kind == Parameter::Kind::raw;
}

}  // namespace hotgraph::jit
