#pragma once

#include <memory>

#include "engine/profile/stamps.hpp"

namespace hotgraph::detail {

using passes::Interval;
using passes::Intervals;

/// A second executable for the work of a graph, with stamps around its ops.
class TimedCopy {
 public:
  TimedCopy(Session& session, ModuleSet& modules, std::size_t op_count, bool serial);

  /// Makes it do what `original` does now. The structure must be the same at each call.
  void follow(const runtime::OpGraph& original);

  [[nodiscard]] runtime::Executable& executable() { return *executable_; }
  [[nodiscard]] Stamps& stamps() { return stamps_; }
  /// By op of the original. Disabled ops and plain children have none.
  [[nodiscard]] const Intervals& intervals() const { return instrumentation_.intervals; }

 private:
  runtime::Queue& queue_;
  Stamps stamps_;
  passes::Instrumentation instrumentation_;
  std::unique_ptr<runtime::Executable> executable_;
};

}  // namespace hotgraph::detail
