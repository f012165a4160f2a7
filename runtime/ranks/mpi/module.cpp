#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "runtime/ranks/mpi_module.hpp"

namespace hotgraph::ranks {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Reduction = runtime::Message::Reduction;

/// MPI counts in `int`, so long messages go in pieces.
constexpr std::size_t piece_bytes = std::size_t{16} << 20;

/// Every call is short and takes this lock, so `MPI_THREAD_SERIALIZED` is enough for any number of threads.
std::mutex turn;

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw std::runtime_error(std::string{"MPI failed: "} + text.data());
}

/// Takes the lock, since MPI would abort the process over a call after its end.
std::unique_lock<std::mutex> take_turn() {
  std::unique_lock lock{turn};
  int stopped = 0;
  MPI_Finalized(&stopped);
  if (stopped != 0) throw std::runtime_error("MPI has been finalized");
  return lock;
}

MPI_Datatype datatype_of(ElementType type) {
  switch (type) {
    case ElementType::i8:
      return MPI_INT8_T;
    case ElementType::u8:
      return MPI_UINT8_T;
    case ElementType::i16:
      return MPI_INT16_T;
    case ElementType::u16:
      return MPI_UINT16_T;
    case ElementType::i32:
      return MPI_INT32_T;
    case ElementType::u32:
      return MPI_UINT32_T;
    case ElementType::i64:
      return MPI_INT64_T;
    case ElementType::u64:
      return MPI_UINT64_T;
    case ElementType::f32:
      return MPI_FLOAT;
    case ElementType::f64:
      return MPI_DOUBLE;
    default:
      throw std::runtime_error("MPI cannot reduce this type");
  }
}

MPI_Op operation_of(Reduction reduction) {
  if (reduction == Reduction::sum) return MPI_SUM;
  return reduction == Reduction::min ? MPI_MIN : MPI_MAX;
}

/// Operations that have begun.
class Requests {
 public:
  template <class Function, class... Arguments>
  void begin(Function function, Arguments... arguments) {
    const auto lock = take_turn();
    check(function(arguments..., &requests_.emplace_back()));
  }

  /// Polls, and soon sleeps between polls: a blocking call would hold the lock, and a core that another rank
  /// may need.
  void wait(const MpiComm::Waiting& waiting = {}) {
    const Clock::time_point start = Clock::now();
    for (Clock::time_point next_call = start + 100ms; !done();) {
      const Clock::time_point now = Clock::now();
      now - start < 5ms ? std::this_thread::yield() : std::this_thread::sleep_for(50us);
      if (!waiting || now < next_call) continue;
      waiting();
      next_call = now + 100ms;
    }
  }

 private:
  bool done() {
    const auto lock = take_turn();
    int all = 0;
    check(MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &all, MPI_STATUSES_IGNORE));
    return all != 0;
  }

  std::vector<MPI_Request> requests_;
};

template <class Byte, class Step>
void for_each_piece(std::span<Byte> data, const Step& step) {
  for (std::size_t done = 0; done < data.size(); done += piece_bytes)
    step(data.data() + done, static_cast<int>(std::min(piece_bytes, data.size() - done)));
}

/// Its communicator is left to `MPI_Finalize`: freeing one is collective, and a link may be dropped anywhere.
class DuplicatedComm final : public MpiComm {
 public:
  explicit DuplicatedComm(MPI_Comm original) {
    check(MPI_Comm_dup(original, &comm_));
    check(MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN));
    check(MPI_Comm_rank(comm_, &placement_.rank));
    check(MPI_Comm_size(comm_, &placement_.ranks));
    MPI_Comm machine = MPI_COMM_NULL;
    check(MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, placement_.rank, MPI_INFO_NULL, &machine));
    check(MPI_Comm_rank(machine, &placement_.local_rank));
    check(MPI_Allreduce(&placement_.rank, &placement_.machine, 1, MPI_INT, MPI_MIN, machine));
    check(MPI_Comm_free(&machine));
  }

  [[nodiscard]] Placement placement() const override { return placement_; }

  void allreduce(std::span<std::byte> data, ElementType type, std::size_t each,
                 Reduction reduction) override {
    for_each_piece(data, [&](std::byte* piece, int bytes) {
      Requests requests;
      requests.begin(MPI_Iallreduce, MPI_IN_PLACE, piece, bytes / static_cast<int>(each), datatype_of(type),
                     operation_of(reduction), comm_);
      requests.wait();
    });
  }

  void broadcast(std::span<std::byte> data, int root) override {
    for_each_piece(data, [&](std::byte* piece, int bytes) {
      Requests requests;
      requests.begin(MPI_Ibcast, piece, bytes, MPI_BYTE, root, comm_);
      requests.wait();
    });
  }

  void allgather(std::span<const std::byte> part, std::byte* whole, const Waiting& waiting) override {
    if (part.size() > piece_bytes) {
      std::ranges::copy(part, whole + placement_.rank * part.size());
      for (int root = 0; root < placement_.ranks; ++root)
        broadcast({whole + root * part.size(), part.size()}, root);
      return;
    }
    const auto bytes = static_cast<int>(part.size());
    Requests requests;
    requests.begin(MPI_Iallgather, part.data(), bytes, MPI_BYTE, whole, bytes, MPI_BYTE, comm_);
    requests.wait(waiting);
  }

  void exchange(std::span<const std::byte> sent, int to, std::span<std::byte> received, int from) override {
    Requests requests;
    for_each_piece(from < 0 ? std::span<std::byte>{} : received, [&](std::byte* piece, int bytes) {
      requests.begin(MPI_Irecv, piece, bytes, MPI_BYTE, from, 0, comm_);
    });
    for_each_piece(to < 0 ? std::span<const std::byte>{} : sent, [&](const std::byte* piece, int bytes) {
      requests.begin(MPI_Isend, piece, bytes, MPI_BYTE, to, 0, comm_);
    });
    requests.wait();
  }

  void abort(int status) override {
    const auto lock = take_turn();
    MPI_Abort(comm_, status);
  }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
  Placement placement_;
};

bool is_started() {
  int started = 0;
  MPI_Initialized(&started);
  return started != 0;
}

class Module final : public MpiModule {
 public:
  bool start() override {
    const auto lock = take_turn();
    if (is_started()) return false;
    int level = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level));
    return true;
  }

  void stop() override {
    const auto lock = take_turn();
    check(MPI_Finalize());
  }

  std::unique_ptr<MpiComm> open(std::optional<int> handle) override {
    const auto lock = take_turn();
    if (!is_started()) throw std::runtime_error("MPI has not been started");
    int level = 0;
    check(MPI_Query_thread(&level));
    if (level < MPI_THREAD_SERIALIZED) {
      throw std::runtime_error(
          "communication nodes call MPI from another thread, so it must be started by MPI_Init_thread with "
          "MPI_THREAD_SERIALIZED or more");
    }
    MPI_Comm original = handle ? MPI_Comm_f2c(*handle) : MPI_COMM_WORLD;
    if (original == MPI_COMM_NULL || original == MPI_Comm{})
      throw std::runtime_error("the handle is not that of an MPI communicator");
    return std::make_unique<DuplicatedComm>(original);
  }
};

}  // namespace
}  // namespace hotgraph::ranks

hotgraph::ranks::MpiModule* hotgraph_mpi_module_1() {
  static hotgraph::ranks::Module module;
  return &module;
}
