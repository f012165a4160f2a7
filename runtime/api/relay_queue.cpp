#include "runtime/api/relay_queue.hpp"

#include <algorithm>
#include <utility>

#include "runtime/api/cleanup.hpp"
#include "runtime/api/failures.hpp"
#include "runtime/api/op_checks.hpp"

namespace hotgraph::runtime {
namespace {

/// The device's own executable, until an op `splits_graph`, and a split one from then on.
class RelayExecutable final : public Executable {
 public:
  RelayExecutable(std::shared_ptr<Backlog> backlog, OpGraph ops) : backlog_(std::move(backlog)) {
    instantiate(std::move(ops));
  }
  ~RelayExecutable() override { drop_whole(); }

  [[nodiscard]] const OpGraph& graph() const override { return current().graph(); }

  std::optional<Reinstantiation> update(std::span<OpChange> changes,
                                        std::span<ArgumentChange> arguments) override {
    const auto splits_anew = [&](const OpChange& change) {
      return splits_graph(change.op) && change.index < graph().size() && !splits_at_[change.index];
    };
    const auto found = std::ranges::find_if(changes, splits_anew);
    if (found == changes.end()) return in_order().update(changes, arguments);

    OpGraph ops = graph();
    std::vector<Op> replaced;
    for (const OpChange& change : changes) {
      OpNode& node = ops.at(change.index);
      if (auto reason = refuse_update(node.op, change.op)) throw UpdateRefused(node.name, std::move(*reason));
      replaced.push_back(std::exchange(node.op, change.op));
    }
    for (ArgumentChange change : arguments) change.exchange(ops);
    const std::uint64_t so_far = instantiations();
    instantiate(std::move(ops));
    earlier_instantiations_ = so_far;
    for (std::size_t k = 0; k < changes.size(); ++k) changes[k].op = std::move(replaced[k]);
    return Reinstantiation{found->index, "its new callback has to run between two CUDA graphs"};
  }

  void rename(OpIndex index, std::string name) override { in_order().rename(index, std::move(name)); }

  void launch(std::optional<Stream> stream) override {
    Executable& executable = in_order();
    // The callback that has ended the run may be one of an executable that this one replaced.
    if (!whole_ || !backlog_->failures().has_ended(backlog_->begin_launch()))
      return executable.launch(stream);
    if (stream) backlog_->queue().precede(*stream);
  }

  [[nodiscard]] std::uint64_t instantiations() const override {
    return earlier_instantiations_ + current().instantiations();
  }

 private:
  [[nodiscard]] Executable& current() const { return whole_ ? *whole_ : *split_; }

  /// The device's own executable cannot wait in the backlog, which may hold launches of one that it replaced.
  Executable& in_order() {
    if (whole_ && !backlog_->empty()) backlog_->wait_for(backlog_->latest());
    return current();
  }

  void instantiate(OpGraph ops) {
    std::vector<bool> splits_at;
    for (const OpNode& node : ops) splits_at.push_back(splits_graph(node.op));
    if (std::ranges::count(splits_at, true) > 0) {
      split_ = make_split_executable(backlog_, std::move(ops));
      drop_whole();
    } else {
      whole_ = backlog_->at_once([&] { return backlog_->queue().instantiate(std::move(ops)); });
    }
    splits_at_ = std::move(splits_at);
  }

  void drop_whole() {
    if (whole_) backlog_->at_once([&] { whole_.reset(); });
  }

  std::shared_ptr<Backlog> backlog_;
  std::unique_ptr<Executable> whole_;
  std::unique_ptr<Executable> split_;
  std::vector<bool> splits_at_;
  std::uint64_t earlier_instantiations_ = 0;
};

/// A fence that the device's queue has yet to make.
class LateFence final : public Fence {
 public:
  explicit LateFence(std::shared_ptr<Backlog> backlog) : backlog_(std::move(backlog)) {
    backlog_->submit([&queue = backlog_->queue(), fence = fence_] { *fence = queue.fence(); });
    ticket_ = backlog_->latest();
  }

  void wait() override {
    refuse_inside_host_function();
    backlog_->wait_for(ticket_);
    (*fence_)->wait();
  }

 private:
  std::shared_ptr<Backlog> backlog_;
  std::shared_ptr<std::shared_ptr<Fence>> fence_ = std::make_shared<std::shared_ptr<Fence>>();
  Backlog::Ticket ticket_{};
};

class RelayQueue final : public Queue {
 public:
  explicit RelayQueue(Backlog::Device device) : backlog_(std::make_shared<Backlog>(std::move(device))) {}
  // The backlog's thread owns the device's queue until it exits, and `finish_cleanup` has to wait for that
  // too.
  ~RelayQueue() override {
    if (backlog_->latest() == 0) return;
    clean_up(CleanupThread::fast, [backlog = std::move(backlog_)] { return backlog.use_count() == 1; });
  }

  std::unique_ptr<Executable> instantiate(OpGraph graph) override {
    return std::make_unique<RelayExecutable>(backlog_, std::move(graph));
  }

  void run(const std::string& name, const Op& op) override {
    check_lone_op(name, op);
    // The guard of an NCCL message would take an earlier run's `halted` for a failure.
    if (std::holds_alternative<LibraryOp>(op.work)) (void)backlog_->begin_launch();
    backlog_->run(name, op);
  }

  void write(const Span& to, std::span<const std::byte> bytes) override {
    if (backlog_->empty()) return device_.write(to, bytes);
    check_transfer(to, bytes.size());
    backlog_->submit(
        [&device = device_, to, kept = std::vector(bytes.begin(), bytes.end())] { device.write(to, kept); },
        bytes.size());
  }

  void read(const Span& from, std::span<std::byte> bytes) override { flushed().read(from, bytes); }

  bool peek(const Span& from, std::span<std::byte> bytes) override {
    return backlog_->at_once([&] { return device_.peek(from, bytes); });
  }

  std::shared_ptr<Fence> fence() override {
    return backlog_->empty() ? device_.fence() : std::make_shared<LateFence>(backlog_);
  }

  bool flush(std::chrono::milliseconds timeout) override {
    return backlog_->wait_for(backlog_->latest(), timeout);
  }

  Failures& failures() override { return device_.failures(); }

  // At once, since the stream may be gone later. That the backlog's work waits for it too does no harm.
  void follow(Stream stream) override {
    backlog_->at_once([&] { device_.follow(stream); });
  }

  void precede(Stream stream) override { flushed().precede(stream); }
  bool is_capturing(Stream stream) override { return device_.is_capturing(stream); }

  void add_to_capture(Stream stream, const OpGraph& ops,
                      const std::shared_ptr<const void>& also_used) override {
    flushed().add_to_capture(stream, ops, also_used);
  }

  void cancel() noexcept override { device_.cancel(); }

 private:
  Queue& flushed() {
    refuse_inside_host_function();
    backlog_->wait_for(backlog_->latest());
    return device_;
  }

  std::shared_ptr<Backlog> backlog_;
  Queue& device_ = backlog_->queue();
};

}  // namespace

std::shared_ptr<Queue> make_relay_queue(Backlog::Device device) {
  return std::make_shared<RelayQueue>(std::move(device));
}

}  // namespace hotgraph::runtime
