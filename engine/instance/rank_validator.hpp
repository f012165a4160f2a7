#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "hotgraph/communicator.hpp"

namespace hotgraph {
class Diagnostics;
}
namespace hotgraph::ranks {
enum class Purpose : std::uint8_t;
}
namespace hotgraph::runtime {
class Queue;
}

namespace hotgraph::detail {

struct Program;

/// Sees to it that the ranks of one graph run the same pipeline, and that each message has its partner, so
/// that no launch can wait for ever. Its calls are collective, and throw the same `InputError` on every rank.
class RankValidator {
 public:
  explicit RankValidator(const Communicator& ranks) : job_(ranks.size() > 1 ? ranks.job() : nullptr) {}

  /// Before a graph's first plan is bound, where NCCL would wait for its peers. It also refuses ranks that
  /// save to one path.
  void open(const Program& program, const Diagnostics& diagnostics);
  /// Before a launch. `version` differs from the last one if the plan or any op has changed.
  void confirm(const Program& program, std::uint64_t version) {
    if (job_) renew(program, version);
  }
  /// These two are not collective.
  void count_launch(runtime::Queue& queue);
  void count_failure();

 private:
  void renew(const Program& program, std::uint64_t version);
  [[nodiscard]] std::string state(const Program& program);
  void settle(const Program& program, ranks::Purpose purpose);

  std::shared_ptr<ranks::Job> job_;  ///< Null for a rank that is alone.
  std::uint32_t graph_ = 0;
  std::shared_ptr<const void> digested_;  ///< The document behind `digest_`.
  std::string digest_;
  std::string agreed_;
  std::uint64_t version_ = 0;
  bool communicates_ = false;
};

}  // namespace hotgraph::detail
