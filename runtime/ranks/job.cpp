#include "runtime/ranks/job.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "runtime/api/backend.hpp"
#include "runtime/ranks/launcher.hpp"
#include "runtime/support/terminal.hpp"

namespace hotgraph::ranks {
namespace {

constexpr std::chrono::seconds timeout_after_failure{2};
constexpr const char* beyond_repair =
    "this rank has failed where others may wait for it, so the job must end";
constexpr auto ending = static_cast<std::int16_t>(Purpose::end);

std::string_view activity(std::int16_t purpose) {
  constexpr std::array activities{"opens its device", "connects NCCL",      "builds a graph",
                                  "launches a graph", "shares its results", "sends rank 0 its results",
                                  "has ended"};
  return activities.at(purpose);
}

/// Turns the module's exceptions into ours.
template <class Body>
auto translated(const Body& body) {
  try {
    return body();
  } catch (const std::runtime_error& error) {
    throw Error(error.what());
  }
}

void finish_at_exit(int status, void* job) {
  try {
    static_cast<Job*>(job)->finish(status, {}, [](const std::string& text) { warn({}, text); });
  } catch (const std::exception& error) {
    warn({}, error.what());
  }
}

std::shared_ptr<Job> join_launch() {
  const std::optional<LauncherInfo> launch = find_launcher();
  if (!launch) return nullptr;
  MpiModule& mpi = load_mpi();
  const bool owns_mpi = mpi.start();
  auto job = std::make_shared<Job>(mpi, std::nullopt, owns_mpi);
  if (launch->ranks && job->placement().ranks != *launch->ranks) {
    throw Error(
        fmt::format("{} says that there are {} ranks, but MPI sees {}; use the mpirun of the MPI that "
                    "hotgraph was built with, or 'srun --mpi=pmix'",
                    launch->variable, *launch->ranks, job->placement().ranks));
  }
  if (owns_mpi) on_exit(finish_at_exit, job.get());
  return job;
}

}  // namespace

std::shared_ptr<Job> Job::world() {
  // Never destroyed, since it is finished during exit.
  static const auto* const job = new std::shared_ptr<Job>(translated(join_launch));
  return *job;
}

std::shared_ptr<Job> Job::adopt(int handle) {
  return translated([&] { return std::make_shared<Job>(load_mpi(), handle, false); });
}

Job::Job(MpiModule& mpi, std::optional<int> handle, bool owns_mpi)
    : mpi_(mpi),
      owns_mpi_(owns_mpi),
      control_(mpi.open(handle)),
      data_(mpi.open(handle)),
      placement_(control_->placement()),
      headers_(placement_.ranks) {}

void Job::add_launch(std::uint32_t graph, std::shared_ptr<runtime::Fence> end) {
  const std::scoped_lock lock{mutex_};
  // Once more, to come before the backend's own handler, which would abandon messages that others wait for.
  if (owns_mpi_ && latest_graph_ == 0) on_exit(finish_at_exit, this);
  latest_graph_ = graph;
  latest_launch_ = std::move(end);
}

void Job::wait_for_launches() {
  try {
    if (const auto launch = std::exchange(latest_launch_, nullptr)) launch->wait();
  } catch (const Error&) {
    give_up();
    throw;
  }
}

void Job::exchange_headers(Header own, const MpiComm::Waiting& waiting) {
  own_ = own;
  out_of_step_ = true;
  control_->allgather(std::as_bytes(std::span{&own_, 1}), reinterpret_cast<std::byte*>(headers_.data()),
                      waiting);
  out_of_step_ = false;
}

void Job::require_matching_headers() {
  const auto failed = std::ranges::find_if(headers_, &Header::status);
  if (failed != headers_.end()) {
    another_failed_ = true;
    throw Error(fmt::format("rank {} has failed", failed - headers_.begin()));
  }
  const auto differs = [&](const Header& header) { return header.purpose != headers_[0].purpose; };
  if (const auto other = std::ranges::find_if(headers_, differs); other != headers_.end()) {
    throw InputError(fmt::format("the ranks are out of step: rank 0 {}, while rank {} {}",
                                 activity(headers_[0].purpose), other - headers_.begin(),
                                 activity(other->purpose)));
  }
  const auto strays = [&](const Header& header) { return header.graph != headers_[0].graph; };
  if (const auto other = std::ranges::find_if(headers_, strays); other != headers_.end()) {
    throw InputError(fmt::format("the ranks are out of step: rank {} launches another graph than rank 0",
                                 other - headers_.begin()));
  }
}

std::vector<std::string> Job::share(std::string_view text) {
  const std::size_t longest = std::ranges::max(headers_, {}, &Header::bytes).bytes;
  std::vector<std::string> texts(headers_.size());
  if (longest == 0) return texts;
  std::string padded{text};
  padded.resize(longest);
  std::string all(longest * texts.size(), '\0');
  control_->allgather(std::as_bytes(std::span{padded}), reinterpret_cast<std::byte*>(all.data()), {});
  for (std::size_t rank = 0; rank < texts.size(); ++rank)
    texts[rank] = all.substr(rank * longest, headers_[rank].bytes);
  return texts;
}

std::vector<std::string> Job::collect(std::string_view text) {
  if (placement_.rank != 0) {
    control_->exchange(std::as_bytes(std::span{text}), 0, {}, -1);
    return {};
  }
  std::vector<std::string> texts{std::string{text}};
  for (int rank = 1; rank < placement_.ranks; ++rank) {
    std::string& received = texts.emplace_back(headers_[rank].bytes, '\0');
    control_->exchange({}, -1, std::as_writable_bytes(std::span{received}), rank);
  }
  return texts;
}

std::vector<std::string> Job::handshake(Purpose purpose, std::string_view text, std::uint32_t graph) {
  const std::scoped_lock lock{mutex_};
  if (finished_) throw InputError("this rank has finished, and cannot talk to the others any more");
  if (out_of_step_ || launch_failed_) throw Error(beyond_repair);
  if (graph != 0 && graph != latest_graph_) wait_for_launches();
  return translated([&] {
    // If an earlier launch has failed here, the others are waiting for its messages and will never come.
    exchange_headers({static_cast<std::int16_t>(purpose), 0, graph, text.size()},
                     [this] { wait_for_launches(); });
    require_matching_headers();
    return purpose == Purpose::gather ? collect(text) : share(text);
  });
}

bool Job::wait_for_end(int status, std::size_t bytes) {
  struct TooLate {};
  const auto deadline = std::chrono::steady_clock::now() + timeout_after_failure;
  const auto keep_time = [&] {
    if (status != 0 && std::chrono::steady_clock::now() > deadline) throw TooLate{};
  };
  try {
    // A rank that came for something else learns here that this one has ended, and should end next.
    while (!out_of_step_) {
      exchange_headers({ending, static_cast<std::int16_t>(status), 0, bytes}, keep_time);
      if (std::ranges::count(headers_, ending, &Header::purpose) == placement_.ranks) return true;
      keep_time();
    }
  } catch (const TooLate&) {
    // The others are busy, or wait for a message from this rank.
  }
  return false;
}

std::string Job::with_rank(const std::string& error) const {
  return fmt::format("{}\nnote: on rank {} of {}", error, placement_.rank, placement_.ranks);
}

int Job::finish(int status, std::string error, const WarningHandler& tell) {
  const std::scoped_lock lock{mutex_};
  if (std::exchange(finished_, true)) {
    if (!error.empty()) tell(with_rank(error));
    return status;
  }
  // An exit status is one byte, and a failure must not wrap around to 0.
  if (status < 0 || status > 255) status = 1;
  try {
    if (status == 0 && !another_failed_) wait_for_launches();
    if (status == 0 && launch_failed_) throw Error(beyond_repair);
  } catch (const Error& failure) {
    status = 1;
    error = failure.what();
  }
  // The rank that failed first speaks for itself.
  const std::string own = another_failed_ ? "" : error;
  return translated([&] {
    if (!wait_for_end(status, own.size())) {
      if (!own.empty()) tell(with_rank(own));
      std::fflush(nullptr);
      control_->abort(status == 0 ? 1 : status);
      std::_Exit(1);
    }
    const std::vector<std::string> errors = share(own);
    if (!own.empty() && std::ranges::find(errors, own) - errors.begin() == placement_.rank)
      tell(std::ranges::count(errors, own) == placement_.ranks ? own : with_rank(own));
    const int worst = std::ranges::max(headers_, {}, &Header::status).status;
    // A launcher kills all ranks once one has ended badly, so none leaves before all have spoken.
    if (worst != 0) exchange_headers({ending}, {});
    if (owns_mpi_) mpi_.stop();
    return worst;
  });
}

void end_job(const Job* job, const std::string& error) {
  std::fprintf(stderr, "%s\n", printable(job == nullptr ? error : job->with_rank(error)).c_str());
  std::fflush(stdout);
  try {
    if (job != nullptr) job->data().abort(1);
  } catch (const std::exception&) {
    // MPI has been finalized, and the launcher ends the others when this rank fails.
  }
  std::_Exit(1);
}

}  // namespace hotgraph::ranks
