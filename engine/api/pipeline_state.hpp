#pragma once

#include <mutex>

#include "engine/instance/definition.hpp"
#include "engine/update/node_owner.hpp"

namespace hotgraph::detail {

/// The state behind a `Pipeline`. Additions are read when the definition is next needed, which several
/// threads may do at once.
class PipelineState final : public NodeOwner {
 public:
  explicit PipelineState(Origin origin) : origin_(std::move(origin)) {}
  PipelineState(const PipelineState& other);
  PipelineState& operator=(const PipelineState&) = delete;

  /// Throws `PipelineError`.
  [[nodiscard]] Definition definition();
  void add(Origin::Addition addition);

  [[nodiscard]] dsl::NodePtr find_node(const std::string& path) override;
  [[nodiscard]] Field current_fields(const std::string& path) override;
  [[nodiscard]] bool is_enabled(const std::string& path) override;
  UpdateReport apply(const Changes& changes, UpdateOptions options) override;

 private:
  void read_if_stale();

  mutable std::mutex mutex_;
  Origin origin_;
  Definition definition_;
  bool is_stale_ = true;
};

}  // namespace hotgraph::detail
