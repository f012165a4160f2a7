#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/jit/nvcc/nvcc.hpp"
#include "compiler/jit/nvrtc/nvrtc_log.hpp"
#include "compiler/jit/nvrtc/translation.hpp"
#include "compiler/jit/settings.hpp"
#include "compiler/jit/slice/device_slice.hpp"
#include "compiler/jit/toolchain.hpp"

namespace hotgraph::jit {

/// Takes one unit through the cache and through the first of three routes that can compile it: NVRTC on the
/// source as it is, NVRTC on its device code alone, and nvcc. Later compiles of the unit start from that
/// route.
class UnitCompiler final : private Frontend {
 public:
  /// Keeps references to its arguments.
  UnitCompiler(const UnitRequest& request, const Settings& settings, const SourceMap& map,
               const Includes& includes, SearchPath search, Toolchain& toolchain);

  /// A translation that was stored under `key`, which describes the program and its queries.
  [[nodiscard]] std::optional<Translation> find(const std::string& key, std::size_t query_count);
  /// Throws `PipelineError` with the errors of the route that best explains the failure.
  [[nodiscard]] Translation translate(const Program& program, const std::vector<NameQuery>& queries);
  void store(const std::string& key, const Translation& translation);

  /// The current route's compiler.
  [[nodiscard]] const Frontend& frontend();
  /// What else a result of the current route depends on, for cache keys and fingerprints.
  [[nodiscard]] const std::string& stamp() const { return stamp_; }

 private:
  enum class Route : std::uint8_t { as_it_is, device_code, nvcc };

  /// NVRTC on the source as it is.
  [[nodiscard]] NvrtcOutput compile(const Program& program,
                                    const std::vector<std::string>& name_expressions) const override;

  void take(Route route, const std::vector<std::string>& files_read = {});
  [[nodiscard]] std::vector<Diagnostic> errors_of(const Translation& translation) const;

  const UnitRequest& request_;
  const SourceMap& map_;
  const Includes& includes_;
  const SearchPath search_;
  Toolchain& toolchain_;
  Route route_ = Route::as_it_is;
  std::string stamp_;
  std::optional<DeviceSlicer> slicer_;
  std::optional<Nvcc> nvcc_;
};

}  // namespace hotgraph::jit
