#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/api/channel.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/ranks/job.hpp"

namespace hotgraph::ranks {

/// A channel that sends nothing: for a single rank, and for `hotgraph check`.
[[nodiscard]] std::shared_ptr<const runtime::Channel> make_idle_channel(runtime::ChannelKind kind, int rank,
                                                                        int ranks);

[[nodiscard]] std::shared_ptr<const runtime::Channel> make_mpi_channel(std::shared_ptr<Job> job);

/// `job` is null for a rank that is alone. NCCL must be there.
[[nodiscard]] std::shared_ptr<const runtime::Channel> make_nccl_channel(std::shared_ptr<Job> job,
                                                                        const cuda::BackendOptions& gpu);
/// Why NCCL cannot be loaded, or nothing when it can.
[[nodiscard]] std::optional<std::string> find_nccl_problem(const cuda::BackendOptions& gpu);

/// The GPU's PCI bus id, which identifies it whatever `CUDA_VISIBLE_DEVICES` is.
[[nodiscard]] std::string pci_address(const cuda::BackendOptions& gpu);

}  // namespace hotgraph::ranks
