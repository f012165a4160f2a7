#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "runtime/api/channel.hpp"

// MPI libraries share no binary interface, so all that calls one is a small module of its own, which can be
// rebuilt or left out. It links nothing of ours, and throws `std::runtime_error`.

namespace hotgraph::ranks {

/// A communicator from `MPI_Comm_dup`. One thread at a time may use it; other threads may use other
/// instances.
class MpiComm {
 public:
  struct Placement {
    int rank{};
    int ranks{};
    int local_rank{};  ///< Among the ranks of this machine.
    int machine{};     ///< The lowest rank on this machine.
  };
  /// Called about ten times a second during a long wait. If it throws, the communicator cannot be used again.
  using Waiting = std::function<void()>;

  virtual ~MpiComm() = default;
  [[nodiscard]] virtual Placement placement() const = 0;

  /// Of integers, `f32` or `f64`, each `each` bytes long.
  virtual void allreduce(std::span<std::byte> data, ElementType type, std::size_t each,
                         runtime::Message::Reduction reduction) = 0;
  virtual void broadcast(std::span<std::byte> data, int root) = 0;
  /// `whole` has room for every rank's `part`.
  virtual void allgather(std::span<const std::byte> part, std::byte* whole, const Waiting& waiting) = 0;
  /// A peer of -1 is skipped.
  virtual void exchange(std::span<const std::byte> sent, int to, std::span<std::byte> received, int from) = 0;
  /// Ends every rank.
  virtual void abort(int status) = 0;
};

class MpiModule {
 public:
  /// Returns false when the program has started MPI itself.
  virtual bool start() = 0;
  virtual void stop() = 0;
  /// Copies the communicator with this Fortran handle, or else the world's. Collective.
  [[nodiscard]] virtual std::unique_ptr<MpiComm> open(std::optional<int> handle) = 0;

 protected:
  ~MpiModule() = default;
};

}  // namespace hotgraph::ranks

/// The module's one exported symbol. Raise its number with any change to the ABI of this file.
extern "C" [[gnu::visibility("default")]] hotgraph::ranks::MpiModule* hotgraph_mpi_module_1();
