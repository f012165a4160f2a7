#include "hotgraph/communicator.hpp"

#include <fmt/core.h>

#include <cstdio>

#include "runtime/api/failures.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/ranks/job.hpp"

namespace hotgraph {
namespace {

std::vector<std::string> handshake(ranks::Job* job, ranks::Purpose purpose, std::string_view text) {
  runtime::refuse_inside_host_function();
  return job == nullptr ? std::vector{std::string{text}} : job->handshake(purpose, text);
}

}  // namespace

Transport parse_transport(std::string_view name) {
  if (name == "auto") return Transport::automatic;
  if (name == "mpi") return Transport::mpi;
  if (name == "nccl") return Transport::nccl;
  throw InputError(fmt::format("there is no transport '{}'; the choices are auto, mpi and nccl", name));
}

Communicator Communicator::world() { return Communicator{ranks::Job::world()}; }
Communicator Communicator::from_mpi(int handle) { return Communicator{ranks::Job::adopt(handle)}; }

int Communicator::rank() const noexcept { return job_ ? job_->placement().rank : 0; }
int Communicator::size() const noexcept { return job_ ? job_->placement().ranks : 1; }

int Communicator::device() const {
  if (!job_ || job_->placement().local_rank == 0) return 0;
  const auto count = static_cast<int>(cuda::probe_driver().devices.size());
  return count == 0 ? 0 : job_->placement().local_rank % count;
}

std::vector<std::string> Communicator::allgather(std::string_view text) const {
  return handshake(job_.get(), ranks::Purpose::allgather, text);
}

std::vector<std::string> Communicator::gather(std::string_view text) const {
  return handshake(job_.get(), ranks::Purpose::gather, text);
}

int Communicator::finish(int status, const std::string& error, const WarningHandler& say) const {
  const WarningHandler to_stderr = [](const std::string& text) {
    std::fprintf(stderr, "%s\n", text.c_str());
  };
  const WarningHandler& tell = say ? say : to_stderr;
  if (job_) return job_->finish(status, error, tell);
  if (!error.empty()) tell(error);
  return status;
}

}  // namespace hotgraph
