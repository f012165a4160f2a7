#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/instance/instance.hpp"
#include "engine/profile/op_times.hpp"

namespace hotgraph::detail {

/// The median, so that one slow launch does not matter; or the mean, when the launches do different work.
/// Launches without a sample count as 0.
[[nodiscard]] double typical(std::vector<double> samples, const Profile& profile);

/// Attributes the measured time of ops to the pipeline's nodes. The copies of a node in an unrolled loop
/// count as that node, the helper kernels of a loop or a branch as that control node, and a fused kernel as
/// its first node.
class TimeAttribution {
 public:
  /// Fills in the `nodes` of `profile`, and what follows from them. Its `description` and `launches` are set.
  explicit TimeAttribution(Profile& profile);

  void add_launch(const Instance& instance, const std::vector<OpTime>& times);
  /// `spans` name ops of the latest launch.
  void finish(const runtime::OpGraph& ops, std::vector<TimeSpan> spans);

 private:
  /// Returns each node's calls, and brings `owners_` up to date.
  std::vector<std::uint64_t> count_calls(const Instance& instance, const std::vector<OpTime>& times);
  /// Fills in `Profile::groups` from its nodes.
  void group_passes();

  /// The node that holds this one, or null.
  [[nodiscard]] const std::size_t* parent_of(std::size_t node) const;

  Profile& profile_;
  std::unordered_map<std::string_view, std::size_t> numbers_;
  std::vector<std::size_t> owners_;  ///< By op: the node that its time goes to.
  /// By op and owner: the time in each launch.
  std::map<std::pair<runtime::OpIndex, std::size_t>, std::vector<double>> samples_;
  std::vector<std::set<runtime::OpIndex>> runners_;  ///< By node: the ops that have done its work.
  std::optional<std::vector<std::uint64_t>> first_calls_;
};

}  // namespace hotgraph::detail
