#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hotgraph/error.hpp"

namespace hotgraph {

namespace ranks {
class Job;
}

/// The library that moves the data of `allreduce`, `broadcast`, `allgather` and `exchange` nodes.
enum class Transport : std::uint8_t {
  automatic,  ///< NCCL when every rank has a GPU of its own; otherwise MPI.
  mpi,        ///< MPI, staged through pinned host memory.
  nccl,       ///< NCCL kernels inside the CUDA graph, even with a single rank.
};

/// Takes `auto`, `mpi` or `nccl`. Throws `InputError`.
[[nodiscard]] Transport parse_transport(std::string_view name);

/// The ranks that run a pipeline together. Copies refer to the same communicator. A *collective* call blocks
/// until every rank has made it, and throws `Error` if a rank makes a different call or has finished.
class Communicator {
 public:
  /// A single rank, without MPI.
  Communicator() = default;

  /// All the ranks that `mpirun` or `srun` started. Initializes MPI unless the program already has. Without a
  /// launcher it is a single rank, and MPI is not loaded. The first call is collective.
  [[nodiscard]] static Communicator world();
  /// The ranks of your own communicator, passed as `MPI_Comm_c2f(comm)`. MPI must have been initialized with
  /// at least `MPI_THREAD_SERIALIZED`. Collective.
  [[nodiscard]] static Communicator from_mpi(int handle);

  [[nodiscard]] int rank() const noexcept;
  [[nodiscard]] int size() const noexcept;
  /// The GPU for this rank: its local rank modulo the number of GPUs, or 0 if there is none.
  [[nodiscard]] int device() const;

  /// Collect each rank's `text` in rank order: `allgather` on every rank, `gather` on rank 0 only.
  /// Collective.
  [[nodiscard]] std::vector<std::string> allgather(std::string_view text) const;
  [[nodiscard]] std::vector<std::string> gather(std::string_view text) const;

  /// Call this last on every rank, and exit with the status that it returns, which is the highest of all
  /// ranks. With `status` 0 it waits for the other ranks. Otherwise it gives them two seconds to finish too,
  /// and then calls `MPI_Abort`. `error` goes to `say` (stderr by default), unless a lower rank has the same
  /// error. If `world` initialized MPI, this finalizes it, and is also called at exit.
  [[nodiscard]] int finish(int status = 0, const std::string& error = {},
                           const WarningHandler& say = {}) const;

  /// Internal. Null for a single rank without MPI.
  [[nodiscard]] const std::shared_ptr<ranks::Job>& job() const noexcept { return job_; }

 private:
  explicit Communicator(std::shared_ptr<ranks::Job> job) : job_(std::move(job)) {}

  std::shared_ptr<ranks::Job> job_;
};

}  // namespace hotgraph
