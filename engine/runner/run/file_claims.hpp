#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "hotgraph/communicator.hpp"

namespace hotgraph::runner {

/// Tracks which options and nodes read and write each file during a run, so that no output overwrites another
/// output, or an input that is still needed.
class FileClaims {
 public:
  /// A `source`, of frames, code or params, is never overwritten. A `sink` is written all through the run.
  enum class Role : std::uint8_t { out, save, input, reference, source, sink };

  struct Claim {
    Role role{};
    std::string who{};  ///< Such as `node 'save#0' at a=1`.
    std::size_t point{};
    int rank{};
  };

  /// With `overlap`, sweep points run at the same time, on different ranks.
  explicit FileClaims(bool overlap) : overlap_(overlap) {}

  /// Throws `InputError` when it conflicts with an earlier claim. Pipes and devices never conflict.
  void add(const std::string& path, const Claim& claim);
  /// The same for the claims of all ranks. Collective; throws on rank 0.
  void compare(const Communicator& ranks) const;
  /// Throws `InputError` if a writer's file is among the `source_files`, which need not all have a claim.
  void spare_frames() const;

 private:
  struct Users {
    std::optional<Claim> writer;
    std::optional<Claim> first_reader;
    std::optional<Claim> last_reader;
    std::optional<Claim> reference;
    std::optional<Claim> source;
  };

  void record(Users& users, const std::string& path, const Claim& claim) const;

  bool overlap_;
  std::map<std::string, Users> files_;
};

}  // namespace hotgraph::runner
