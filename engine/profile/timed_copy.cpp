#include "engine/profile/timed_copy.hpp"

#include <algorithm>

#include "compiler/passes/passes.hpp"

namespace hotgraph::detail {

using runtime::OpIndex;

TimedCopy::TimedCopy(Session& session, ModuleSet& modules, std::size_t op_count, bool serial)
    : queue_(session.queue()),
      stamps_(session, modules, 2 * op_count),
      instrumentation_{[this](Site site) { return stamps_.op(site); }, serial} {}

void TimedCopy::follow(const runtime::OpGraph& original) {
  const std::vector<OpIndex>& places = instrumentation_.places;
  const auto is_as_enabled = [&](const runtime::OpNode& node, OpIndex place) {
    return node.op.enabled == executable_->graph()[place].op.enabled;
  };
  if (!executable_ || !std::ranges::equal(original, places, is_as_enabled)) {
    runtime::OpGraph ops = passes::instrument(original, instrumentation_);
    passes::run_op_passes(ops);
    executable_ = queue_.instantiate(std::move(ops));
    return;
  }
  std::vector<runtime::OpChange> changes;
  for (OpIndex op = 0; op < original.size(); ++op) {
    runtime::Op wanted = instrumentation_.placed(original[op].op);
    if (wanted != executable_->graph()[places[op]].op) changes.push_back({places[op], std::move(wanted)});
  }
  executable_->update(changes);
}

}  // namespace hotgraph::detail
