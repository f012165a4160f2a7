#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "compiler/plan/plan.hpp"
#include "dsl/edits.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::lower {

struct FileLayout {
  ElementType type{};
  Shape shape{};
};

/// What the caller chose for one graph of a pipeline.
struct Choices {
  std::map<std::string, Value, std::less<>> params{};  ///< Each was accepted by its param.
  std::map<std::string, std::filesystem::path, std::less<>> inputs{};
  bool optimize = true;
};

struct ExpandOptions {
  /// The layout of a buffer's file, checked against what the buffer declares. Throws `InputError`.
  std::function<FileLayout(const plan::Buffer&, std::optional<ElementType>, const std::optional<Shape>&)>
      probe_file{};
  std::size_t memory_limit{};
  std::int64_t launch{};
  int rank = 0;
  int ranks = 1;
};

/// The first step of planning: evaluates params, lets and shapes, and expands children and control flow.
/// The pipeline's own leaves are left for `lower_leaves`, which needs the compiled modules.
[[nodiscard]] plan::Plan expand(std::shared_ptr<const dsl::Document> document, const dsl::Edits& edits,
                                const Choices& choices, const ExpandOptions& options,
                                Diagnostics& diagnostics);

/// A container's `enabled`, which is true when it has none.
[[nodiscard]] plan::Formula container_switch(const plan::Plan& plan, plan::ScopeId scope,
                                             const dsl::Node& source);

}  // namespace hotgraph::lower
