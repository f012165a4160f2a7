#include <future>
#include <span>
#include <vector>

#include "hotgraph/array.hpp"
#include "runtime/ranks/channels.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::ranks {
namespace {

using runtime::Channel;
using runtime::ChannelKind;
using runtime::Message;

class IdleChannel final : public Channel {
 public:
  using Channel::Channel;
  void carry(const std::string&, const Message&, const std::byte*, std::byte*, Stream) const override {
    internal_error("a message was given to a channel that leads nowhere");
  }
};

/// MPI has no floats of 16 bits.
template <class Narrow>
void allreduce_as_f32(MpiComm& comm, std::span<std::byte> data, Message::Reduction reduction,
                      Narrow (*narrow)(double) noexcept) {
  const std::span elements{reinterpret_cast<Narrow*>(data.data()), data.size() / sizeof(Narrow)};
  std::vector<float> wide(elements.size());
  for (std::size_t k = 0; k < wide.size(); ++k) wide[k] = to_float(elements[k]);
  comm.allreduce(std::as_writable_bytes(std::span{wide}), ElementType::f32, sizeof(float), reduction);
  for (std::size_t k = 0; k < wide.size(); ++k) elements[k] = narrow(wide[k]);
}

void allreduce(MpiComm& comm, std::span<std::byte> data, ElementType type, Message::Reduction reduction) {
  if (type == ElementType::f16) return allreduce_as_f32(comm, data, reduction, to_half);
  if (type == ElementType::bf16) return allreduce_as_f32(comm, data, reduction, to_bfloat16);
  comm.allreduce(data, type, size_of(type), reduction);
}

class MpiChannel final : public Channel {
 public:
  explicit MpiChannel(std::shared_ptr<Job> job)
      : Channel(ChannelKind::host, job->placement().rank, job->placement().ranks), job_(std::move(job)) {}

  void carry(const std::string&, const Message& message, const std::byte* sent, std::byte* received,
             Stream) const override {
    // This runs in a CUDA host function, whose thread may not call CUDA. A CUDA-aware MPI does, for every
    // buffer.
    std::async(std::launch::async, [&] { transfer(message, sent, received); }).get();
  }

 private:
  void transfer(const Message& message, const std::byte* sent, std::byte* received) const {
    const std::span from{sent, message.sent.bytes()};
    const std::span to{received, message.received.bytes()};
    MpiComm& comm = job_->data();
    switch (message.kind) {
      case Message::Kind::allreduce:
        return allreduce(comm, to, part_type(message.received.type), message.reduction);
      case Message::Kind::broadcast:
        return comm.broadcast(to, message.received.peer);
      case Message::Kind::allgather:
        return comm.allgather(from, received, {});
      case Message::Kind::exchange:
        return comm.exchange(from, message.sent.peer, to, message.received.peer);
    }
  }

  std::shared_ptr<Job> job_;
};

}  // namespace

std::shared_ptr<const Channel> make_idle_channel(ChannelKind kind, int rank, int ranks) {
  return std::make_shared<IdleChannel>(kind, rank, ranks);
}

std::shared_ptr<const Channel> make_mpi_channel(std::shared_ptr<Job> job) {
  return std::make_shared<MpiChannel>(std::move(job));
}

}  // namespace hotgraph::ranks
