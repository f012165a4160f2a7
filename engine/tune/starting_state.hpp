#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "engine/instance/instance.hpp"

namespace hotgraph::detail {

/// The values that some expressions read. While those stay the same, so do the expressions' own.
struct ValuesRead {
  std::vector<std::tuple<Value, std::int64_t, Shape>> values{};
  std::vector<ir::CellId> cells{};

  /// `expr` may be null.
  void add(const ir::Plan& plan, ir::ScopeId scope, const dsl::ExprPtr& expr);
  void add(const ir::Plan& plan, ir::ScopeId scope, const dsl::Contents& contents);
};

/// What each launch of a tuning starts from. `Graph::reset` would evaluate every `init` on the host and load
/// modules again; this gets the same from copies on the device.
class StartingState {
 public:
  /// Takes the inputs that `original` holds.
  explicit StartingState(const Instance& original);

  /// For a new graph with this plan: binds the inputs that it only reads, which need no copy.
  void share_inputs(const ir::Plan& plan, GraphSpec& spec) const;

  /// To be called after each update. Queues the contents of all buffers, since a wrong point may have written
  /// outside its own. `is_new` says that the instance is another graph's, and neither updated nor launched.
  void follow(const Session& session, Instance& instance, bool is_new = false);
  /// Queues the contents of what a launch changes.
  void restore(Instance& instance) const;

 private:
  using Step = std::function<void()>;

  struct Contents {
    std::weak_ptr<runtime::Memory> memory{};
    ValuesRead read{};
    Step fill{};
  };
  struct Variables {
    std::shared_ptr<const ModuleVariables> of{};
    std::vector<Step> fills{};
  };

  [[nodiscard]] Step prepare(const Session& session, Instance& instance, ir::BufferId id, bool is_new) const;
  void follow_variables(const Instance& instance);

  std::map<std::string, Storage> inputs_;  ///< The original graph's.
  std::map<std::string, Contents> contents_;
  std::map<std::string, Variables> variables_;  ///< By module.
  std::vector<const Step*> each_launch_;
};

}  // namespace hotgraph::detail
