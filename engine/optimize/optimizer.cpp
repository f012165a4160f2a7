#include "engine/optimize/optimizer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <mutex>

#include "compiler/passes/passes.hpp"
#include "runtime/support/background_task.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/terminal.hpp"

namespace hotgraph::detail {
namespace {

/// A graph that is launched less, or for less time, would be gone before the work had paid.
constexpr std::uint64_t least_launches = 4;
constexpr std::chrono::milliseconds least_age{10};
/// Each attempt that does not last doubles the launches before the next, this often at most.
constexpr std::uint32_t most_doublings = 12;
/// After that many launches with the GPU never idle, one of them may wait for it.
constexpr std::uint64_t launches_before_waiting = 256;

/// Whether any graph of the process has had work that can wait for the host.
std::atomic<bool> may_wait_for_host = false;

bool reaches_host_memory(const runtime::Op& op) {
  const auto* launch = std::get_if<runtime::KernelOp>(&op.work);
  return launch != nullptr && std::ranges::any_of(launch->accesses, merge::is_seen_by_host);
}

bool can_wait_for_host(const Instance& live) {
  return std::ranges::any_of(live.running(), [&](const runtime::OpNode& node) {
    const auto* library = std::get_if<runtime::LibraryOp>(&node.op.work);
    return std::holds_alternative<runtime::HostOp>(node.op.work) ||
           std::holds_alternative<runtime::WaitOp>(node.op.work) ||
           (library != nullptr && std::holds_alternative<runtime::Capture>(library->call->work())) ||
           reaches_host_memory(node.op);
  });
}

/// Whether both use the same kernel and memory. If so, the optimized executable keeps nothing alive by
/// holding `before` until the next launch.
bool holds_the_same(const runtime::Op& before, const runtime::Op& now) {
  const auto* was = std::get_if<runtime::KernelOp>(&before.work);
  const auto* is = std::get_if<runtime::KernelOp>(&now.work);
  const auto memory_of = [](const runtime::KernelAccess& access) { return access.span.memory.get(); };
  return was != nullptr && is != nullptr && was->kernel == is->kernel && was->buffers == is->buffers &&
         std::ranges::equal(was->accesses, is->accesses, {}, memory_of, memory_of);
}

bool is_worthwhile(const merge::Recipe& recipe, const runtime::OpGraph& plain) {
  constexpr std::size_t least_share = 32;
  // A library call sheds its child graph and its spare nodes.
  const auto calls = std::ranges::count_if(plain, [](const runtime::OpNode& node) {
    return std::holds_alternative<runtime::LibraryOp>(node.op.work);
  });
  const std::size_t before = plain.size() + static_cast<std::size_t>(calls);
  const auto hastened = std::ranges::count_if(recipe.tasks(), [](const merge::Task& task) {
    return task.merged && (task.merged->releases_early || task.merged->starts_with_gather());
  });
  return recipe.guard_bytes() > 0 ||
         recipe.tasks().size() + before / least_share < before + static_cast<std::size_t>(hastened);
}

}  // namespace

Optimizer::Policy Optimizer::read_policy(const Session& session, bool is_allowed) {
  const std::string choice = environment("HOTGRAPH_OPTIMIZE");
  if (!choice.empty() && choice != "background" && choice != "first" && choice != "manual")
    throw InputError(fmt::format("HOTGRAPH_OPTIMIZE is '{}'; the choices are background, first and manual",
                                 printable(choice)));
  // NCCL's work in two graphs of one rank has not been tried across GPUs.
  if (!is_allowed || session.engine().options().communicator.size() > 1) return Policy::never;
  if (choice == "first") return Policy::first_launch;
  // The interpreter gains nothing, and checks a merged kernel's accesses less closely.
  return choice == "manual" || (choice.empty() && session.target().interpreted) ? Policy::manual
                                                                                : Policy::background;
}

Optimizer::Optimizer(Session& session, bool is_allowed)
    : session_(session), policy_(read_policy(session, is_allowed)) {}

Optimizer::~Optimizer() {
  if (!job_) return;
  job_->is_cancelled = true;
  job_->ended.wait();
}

void Optimizer::expect_waits() noexcept { may_wait_for_host = true; }

void Optimizer::note_waits(const Instance& live, std::optional<Stream> stream) const {
  if (stream || (!has_run_ && can_wait_for_host(live))) expect_waits();
}

void Optimizer::launch(Instance& live, std::optional<Stream> stream) {
  note_waits(live, stream);
  if (current_ && current_->is_stale()) refresh(live);
  if (!current_ && policy_ >= Policy::background && !is_exhausted_) advance(live);
  if (!current_) settle(live);
  (current_ ? current_->executable() : *live.executable).launch(stream);
  optimized_launches_ += current_ ? 1 : 0;
  ++launches_;
  has_run_ = true;
}

const runtime::OpGraph& Optimizer::ops_to_launch(Instance& live) {
  if (current_ && current_->is_stale()) refresh(live);
  if (!current_) settle(live);
  return current_ ? current_->executable().graph() : live.running();
}

// Loading code can wait for all the work in the context. That work could in turn be waiting for this thread.
bool Optimizer::may_block() const {
  if (launches_ >= launches_before_waiting && !may_wait_for_host) return true;
  return session_.queue().flush({}) && session_.backend().is_idle();
}

void Optimizer::advance(Instance& live) try {
  if (policy_ == Policy::first_launch) {
    if (!may_block()) return;
    if (!job_) start(live);
    job_->ended.wait();
    return adopt(live);
  }
  if (job_) {
    if (runtime::has_ended(job_->ended) && (job_->is_cancelled || may_block())) adopt(live);
    return;
  }
  if (launches_ == 0) first_launch_ = std::chrono::steady_clock::now();
  if (launches_ >= least_launches << attempts_ &&
      std::chrono::steady_clock::now() - first_launch_ >= least_age && may_block())
    start(live);
} catch (const std::exception& error) {
  // The plain executable still gives the result. A fatal error comes up again when that is launched.
  is_exhausted_ = true;
  const auto* ours = dynamic_cast<const Error*>(&error);
  if (ours == nullptr || !ours->fatal())
    session_.engine().warn(fmt::format("the graph could not be optimized: {}", error.what()));
}

bool Optimizer::optimize(const std::unique_ptr<Instance>& live, std::unique_lock<std::mutex>& held) {
  if (current_ && current_->is_stale()) refresh(*live);
  // A job that is under way, or that other threads' updates overtake, may be of no use.
  constexpr int most_tries = 3;
  for (int tries = 0; tries < most_tries && policy_ != Policy::never && !current_ && !is_exhausted_;
       ++tries) {
    if (!job_) start(*live);
    const std::shared_future<void> ended = job_->ended;
    held.unlock();
    ended.wait();
    held.lock();
    if (job_ && runtime::has_ended(job_->ended)) adopt(*live);
  }
  return current_.has_value();
}

void Optimizer::start(Instance& live) {
  settle(live);
  std::unique_ptr<Job> job{new Job{take_snapshot(session_, live, live.running(), has_run_)}};
  job->optimization.varying = varying_;
  merge::Assembler& assembler = job->optimization.assembler;
  assembler.run = [&is_cancelled = job->is_cancelled, run = assembler.run](
                      std::string ptx, const std::vector<std::string>& options) {
    return is_cancelled ? std::nullopt : run(std::move(ptx), options);
  };
  assembler.compile = [&is_cancelled = job->is_cancelled,
                       compile = assembler.compile](const jit::ModuleRequest& request) {
    return is_cancelled ? nullptr : compile(request);
  };
  job->ended = runtime::start_in_background([&work = *job] {
    try {
      passes::run_passes(work.optimization);
    } catch (...) {
      work.failure = std::current_exception();
    }
  });
  job_ = std::move(job);
  job_version_ = changes_;
  attempts_ = std::min(attempts_ + 1, most_doublings);
}

void Optimizer::adopt(Instance& live) {
  const std::unique_ptr<Job> job = std::move(job_);
  if (job->is_cancelled) return;
  launches_ = 0;
  if (job->failure) std::rethrow_exception(job->failure);
  settle(live);
  refusals_ = std::move(job->optimization.refusals);
  merge::Recipe recipe{job->optimization.tasks, live.running().size()};
  const bool is_up_to_date = job_version_ == changes_;
  std::optional<runtime::OpGraph> ops;
  merge::RecipeResources resources;
  if (is_worthwhile(recipe, live.running())) {
    resources = provide_resources(session_, recipe, kernels_);
    ops = recipe.bind(live.running(), resources, varying_);
  }
  is_exhausted_ = !ops && is_up_to_date;
  if (!ops) return;
  passes::run_op_passes(*ops);
  std::unique_ptr<runtime::Executable> executable = session_.queue().instantiate(std::move(*ops));
  current_.emplace(std::move(recipe), std::move(resources), std::move(executable), varying_);
  ++version_;
}

void Optimizer::drop() noexcept {
  if (!current_) return;
  constexpr std::uint64_t long_service = 64;
  if (launches_ >= long_service * (least_launches << attempts_)) attempts_ = 0;
  instantiations_ += current_->executable().instantiations();
  current_.reset();
  launches_ = 0;
  ++version_;
}

void Optimizer::restart(bool has_run) noexcept {
  drop();
  if (job_) job_->is_cancelled = true;
  missed_.clear();
  refusals_.clear();
  is_exhausted_ = false;
  has_run_ = has_run;
}

void Optimizer::refresh(Instance& live) {
  settle(live);
  if (!current_->refresh(live.running())) drop();
}

void Optimizer::follow(Instance& live, std::span<const runtime::OpChange> changes,
                       std::span<const runtime::ArgumentChange> arguments) noexcept {
  if (changes.empty() && arguments.empty()) return;
  ++changes_;
  is_exhausted_ = false;
  for (const runtime::OpChange& change : changes) {
    const runtime::Op& now = live.running()[change.index].op;
    if (reaches_host_memory(now)) expect_waits();
    // Kernels may have been merged from either side of it.
    if (splits_graph(now) && !splits_graph(change.op)) restart();
  }
  if (!current_) return;
  const runtime::OpGraph& plain = live.running();
  bool holds = true;
  bool can_wait = true;
  for (const runtime::ArgumentChange& change : arguments)
    holds = holds && current_->mark(change.index, plain[change.index].op);
  for (const runtime::OpChange& change : changes) {
    const runtime::Op& now = plain[change.index].op;
    holds = holds && current_->mark(change.index, now);
    can_wait = can_wait && holds_the_same(change.op, now);
    if (change.op.enabled != now.enabled) ++version_;
  }
  if (!holds || (!can_wait && !current_->refresh(plain))) drop();
}

std::shared_ptr<Broadcast> Optimizer::make_broadcast(std::vector<ArgumentPlace> places) const {
  auto broadcast = std::make_shared<Broadcast>(Broadcast{version_, std::move(places)});
  if (!broadcast->plain.empty()) broadcast->optimized = current_->locate(broadcast->plain);
  return broadcast;
}

std::optional<std::size_t> Optimizer::count_changes(Instance& live, const Broadcast& broadcast,
                                                    const Broadcast::Values& values) {
  if (current_->is_stale()) refresh(live);
  if (!is_current(broadcast)) return std::nullopt;
  const runtime::OpGraph& ops = current_->executable().graph();
  return std::ranges::count_if(*broadcast.optimized, [&](const ArgumentPlace& place) {
    const std::byte* const held = std::get<runtime::KernelOp>(ops[place.op].op.work).arguments.data();
    return std::memcmp(held + place.offset, values[place.number].bytes.data(), values[place.number].size) !=
           0;
  });
}

void Optimizer::gather(std::span<const ArgumentPlace> places, const Broadcast::Values& values) {
  arguments_.clear();
  for (const ArgumentPlace& place : places)
    arguments_.push_back({place.op, place.offset, values[place.number].size, values[place.number].bytes});
}

void Optimizer::send(const std::shared_ptr<Broadcast>& broadcast, const Broadcast::Values& values) {
  gather(*broadcast->optimized, values);
  current_->executable().update({}, arguments_);
  broadcast->values = values;
  if (!missed_.empty() && missed_.back() == broadcast) return;
  std::erase(missed_, broadcast);
  missed_.push_back(broadcast);
}

// In the order in which they were last sent, since two may have places in common.
void Optimizer::send_missed(Instance& live) {
  for (; !missed_.empty(); missed_.erase(missed_.begin())) {
    gather(missed_.front()->plain, missed_.front()->values);
    live.executable->update({}, arguments_);
  }
}

void Optimizer::add_counts(Stats& stats) const {
  stats.optimized_instantiations = instantiations_ + (current_ ? current_->executable().instantiations() : 0);
  stats.optimized_launches = optimized_launches_;
}

}  // namespace hotgraph::detail
