#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compiler/jit/module_request.hpp"
#include "compiler/jit/nvrtc/nvrtc_log.hpp"
#include "hotgraph/error.hpp"

namespace hotgraph::jit {

/// Relates what NVRTC is given, and what it says, to where the user wrote a unit.
class SourceMap {
 public:
  /// Keeps references to its arguments.
  SourceMap(const ModuleRequest& module, const UnitRequest& unit,
            const std::vector<std::filesystem::path>& toolkit_dirs);

  /// What to call the unit in messages.
  [[nodiscard]] std::string unit_name() const;
  /// The file that NVRTC is told it compiles.
  [[nodiscard]] std::filesystem::path program_path() const;
  /// The `#line` to put before inline source, so that errors, `assert` and line tables name the pipeline
  /// file.
  [[nodiscard]] std::string line_directive() const;

  /// Whether a message is about the user's code or options, and not about a header that we supply.
  [[nodiscard]] bool concerns_user(const LogMessage& message) const;
  [[nodiscard]] Diagnostic to_diagnostic(const LogMessage& message) const;
  [[nodiscard]] std::string to_warning(const LogMessage& message) const;

 private:
  [[nodiscard]] bool maps_lines() const;
  [[nodiscard]] std::string inline_label() const;
  [[nodiscard]] bool is_supplied(const std::string& file) const;
  [[nodiscard]] Diagnostic place(const LogMessage& message) const;
  [[nodiscard]] Diagnostic place_at_use(const LogMessage& message) const;
  [[nodiscard]] Diagnostic place_at_unit(const LogMessage& message) const;

  const ModuleRequest& module_;
  const UnitRequest& unit_;
  const std::vector<std::filesystem::path>& toolkit_dirs_;
};

}  // namespace hotgraph::jit
