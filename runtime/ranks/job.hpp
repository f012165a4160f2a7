#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "hotgraph/error.hpp"
#include "runtime/ranks/mpi_module.hpp"

namespace hotgraph::runtime {
class Fence;
}

namespace hotgraph::ranks {

/// What a handshake is for.
enum class Purpose : std::uint8_t { choose, connect, instantiate, launch, allgather, gather, end };

/// The ranks of one communicator. Thread-safe.
///
/// Outside a launch, ranks communicate only in handshakes. Each begins with an allgather of a header that
/// gives its purpose, so ranks that are out of step get an error where plain MPI would hang.
class Job {
 public:
  /// Null with no launcher.
  [[nodiscard]] static std::shared_ptr<Job> world();
  [[nodiscard]] static std::shared_ptr<Job> adopt(int handle);

  Job(MpiModule& mpi, std::optional<int> handle, bool owns_mpi);

  [[nodiscard]] const MpiComm::Placement& placement() const { return placement_; }
  /// For the messages of communication nodes.
  [[nodiscard]] MpiComm& data() const { return *data_; }

  /// Returns every rank's text; with `Purpose::gather`, to rank 0 alone. Throws `Error` when another rank's
  /// purpose or `graph` differs, or when an earlier launch has failed.
  std::vector<std::string> handshake(Purpose purpose, std::string_view text, std::uint32_t graph = 0);

  /// A number for a new graph, from 1.
  [[nodiscard]] std::uint32_t number_graph() { return ++graphs_; }
  /// Records a launch that has communication nodes. All graphs share one communicator, so a launch of another
  /// graph first waits for `end`.
  void add_launch(std::uint32_t graph, std::shared_ptr<runtime::Fence> end);
  /// A launch has failed, and other ranks may be waiting for its messages. From now on only `finish` works.
  void give_up() noexcept { launch_failed_ = true; }

  /// As `Communicator::finish` does.
  int finish(int status, std::string error, const WarningHandler& tell);

  /// `error` with a note of this rank's number.
  [[nodiscard]] std::string with_rank(const std::string& error) const;

 private:
  struct Header {
    std::int16_t purpose{};
    std::int16_t status{};
    std::uint32_t graph{};
    std::uint64_t bytes{};
  };

  void wait_for_launches();
  void exchange_headers(Header own, const MpiComm::Waiting& waiting);
  void require_matching_headers();
  [[nodiscard]] std::vector<std::string> share(std::string_view text);
  [[nodiscard]] std::vector<std::string> collect(std::string_view text);
  /// Returns false when the others do not end in time.
  [[nodiscard]] bool wait_for_end(int status, std::size_t bytes);

  MpiModule& mpi_;
  bool owns_mpi_;
  std::unique_ptr<MpiComm> control_;
  std::unique_ptr<MpiComm> data_;
  MpiComm::Placement placement_;

  std::atomic<std::uint32_t> graphs_ = 0;
  std::atomic<bool> launch_failed_ = false;

  std::mutex mutex_;
  std::uint32_t latest_graph_ = 0;
  std::shared_ptr<runtime::Fence> latest_launch_;
  // These are members because MPI keeps using them after a handshake is abandoned.
  Header own_;
  std::vector<Header> headers_;
  bool out_of_step_ = false;
  bool another_failed_ = false;
  bool finished_ = false;
};

/// Prints `error` on stderr and ends every rank with status 1, whatever other threads are waiting for. `job`
/// is null with no launcher.
[[noreturn]] void end_job(const Job* job, const std::string& error);

}  // namespace hotgraph::ranks
