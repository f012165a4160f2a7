#include <fmt/core.h>

#include <algorithm>

#include "compiler/jit/toolkit.hpp"
#include "engine/instance/engine_state.hpp"
#include "runtime/ranks/channels.hpp"

namespace hotgraph::detail {
namespace {

using runtime::ChannelKind;

/// Of one rank that runs on the CPU backend, in place of a GPU's address.
constexpr std::string_view no_gpu = "cpu";

/// What a pipeline is checked against, with no device opened and no other rank asked.
ChannelKind likely_channel_kind(const EngineOptions& options) {
  if (options.transport == Transport::nccl && options.backend != Backend::cpu) return ChannelKind::stream;
  if (options.communicator.size() == 1) return ChannelKind::local;
  const bool may_use_nccl = options.transport != Transport::mpi && options.backend != Backend::cpu &&
                            !cuda::probe_driver().devices.empty();
  return may_use_nccl ? ChannelKind::stream : ChannelKind::host;
}

/// Makes the choice, which comes out the same on every rank.
class Choice {
 public:
  explicit Choice(EngineState& engine)
      : engine_(engine),
        options_(engine.options()),
        job_(options_.communicator.job()),
        gpu_{options_.device, options_.context, options_.on_warning, jit::find_cuda_library} {}

  [[nodiscard]] std::shared_ptr<const runtime::Channel> make() const {
    const bool is_alone = options_.communicator.size() == 1;
    if (is_alone && options_.transport != Transport::nccl)
      return ranks::make_idle_channel(ChannelKind::local, 0, 1);
    const std::vector<std::string> wishes = ask_all(std::to_string(static_cast<int>(*options_.transport)));
    if (std::ranges::count(wishes, wishes.front()) != std::ssize(wishes))
      throw InputError("the ranks ask for different transports");
    if (options_.transport == Transport::mpi) return ranks::make_mpi_channel(job_);

    const std::vector<std::string> gpus = ask_all(own_gpu());
    std::optional<std::string> obstacle = find_rank_without_own_gpu(gpus);
    bool is_surprise = std::ranges::count(gpus, no_gpu) % std::ssize(gpus) != 0;
    if (!obstacle) {
      obstacle = find_rank_without_nccl();
      is_surprise = true;
    }
    if (!obstacle) return ranks::make_nccl_channel(job_, gpu_);
    if (options_.transport == Transport::nccl) throw InputError("cannot use NCCL: " + *obstacle);
    if (is_surprise && options_.communicator.rank() == 0)
      engine_.warn("messages go through MPI and host memory: " + *obstacle);
    return ranks::make_mpi_channel(job_);
  }

 private:
  [[nodiscard]] std::vector<std::string> ask_all(const std::string& own) const {
    return job_ ? job_->handshake(ranks::Purpose::choose, own) : std::vector{own};
  }

  [[nodiscard]] std::string own_gpu() const {
    if (engine_.backend_kind() == Backend::cpu) return std::string{no_gpu};
    return std::to_string(job_ ? job_->placement().machine : 0) + ranks::pci_address(gpu_);
  }

  static std::optional<std::string> find_rank_without_own_gpu(const std::vector<std::string>& gpus) {
    std::map<std::string_view, std::size_t> users;
    for (std::size_t rank = 0; rank < gpus.size(); ++rank) {
      if (gpus[rank] == no_gpu) return fmt::format("rank {} runs on the CPU backend", rank);
      if (const auto [first, is_new] = users.emplace(gpus[rank], rank); !is_new)
        return fmt::format("ranks {} and {} share a GPU", first->second, rank);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> find_rank_without_nccl() const {
    const std::vector<std::string> problems = ask_all(ranks::find_nccl_problem(gpu_).value_or(""));
    const auto found = std::ranges::find_if_not(problems, &std::string::empty);
    if (found == problems.end()) return std::nullopt;
    return fmt::format("rank {}: {}; HOTGRAPH_NCCL can give the path of libnccl.so.2",
                       found - problems.begin(), *found);
  }

  EngineState& engine_;
  const EngineOptions& options_;
  std::shared_ptr<ranks::Job> job_;
  cuda::BackendOptions gpu_;
};

}  // namespace

std::shared_ptr<const runtime::Channel> EngineState::channel(bool dry) {
  const Communicator& ranks = options_.communicator;
  if (dry) return ranks::make_idle_channel(likely_channel_kind(options_), ranks.rank(), ranks.size());
  const std::scoped_lock lock{channel_mutex_};
  if (!channel_) channel_ = Choice{*this}.make();
  return channel_;
}

}  // namespace hotgraph::detail
