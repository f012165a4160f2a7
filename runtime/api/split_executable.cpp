#include "runtime/api/relay_queue.hpp"

#include <algorithm>
#include <map>

#include "runtime/api/shadow_executable.hpp"

namespace hotgraph::runtime {
namespace {

/// A run of ops up to one that `splits_graph`, or up to the end.
struct Piece {
  OpIndex first{};
  OpIndex end{};  ///< That op.
  /// A run that starts inside children has a copy of each in front, so that op `first` has this index.
  OpIndex lead{};
  std::shared_ptr<Executable> executable{};  ///< Null when there is nothing to run.

  [[nodiscard]] OpIndex local(OpIndex index) const { return index - first + lead; }

  [[nodiscard]] Op local(Op op) const {
    if (auto* kernel = std::get_if<KernelOp>(&op.work)) {
      for (HandleArgument& handle : kernel->handles) handle.conditional = local(handle.conditional);
    }
    return op;
  }
};

/// Sets the piece's `lead`. Edges from earlier pieces go, since the order of the launches stands for them.
OpGraph cut_out(const OpGraph& ops, Piece& piece) {
  std::vector<OpIndex> open;
  for (OpIndex outer = ops[piece.first].parent; outer != no_parent; outer = ops[outer].parent)
    open.insert(open.begin(), outer);
  piece.lead = static_cast<OpIndex>(open.size());
  const auto find = [&](OpIndex index) {
    if (index != no_parent && index >= piece.first) return piece.local(index);
    const auto copy = std::ranges::find(open, index);
    return copy == open.end() ? no_parent : static_cast<OpIndex>(copy - open.begin());
  };

  OpGraph part;
  const auto add = [&](const OpNode& node) {
    OpNode& added = part.emplace_back(
        OpNode{node.name, find(node.parent), {}, piece.local(node.op), node.is_programmatic});
    for (const OpIndex earlier : node.dependencies) {
      if (find(earlier) != no_parent) added.dependencies.push_back(find(earlier));
    }
  };
  for (const OpIndex outer : open) add(ops[outer]);
  for (OpIndex index = piece.first; index < piece.end; ++index) add(ops[index]);
  return part;
}

/// Whether the driver may refuse the change or instantiate again, which the caller must be told.
bool needs_an_answer(const Op& from, const Op& to) {
  if (from.work.index() != to.work.index()) return false;
  if (const auto* kernel = std::get_if<KernelOp>(&to.work))
    return kernel->kernel != std::get<KernelOp>(from.work).kernel;
  if (const auto* copy = std::get_if<CopyOp>(&to.work))
    return copy->by_kernel != std::get<CopyOp>(from.work).by_kernel;
  return std::holds_alternative<LibraryOp>(to.work);
}

class SplitExecutable final : public ShadowExecutable {
 public:
  SplitExecutable(std::shared_ptr<Backlog> backlog, OpGraph ops)
      : ShadowExecutable(std::move(ops)), backlog_(std::move(backlog)) {
    OpIndex first = 0;
    for (OpIndex index = 0; index <= graph().size(); ++index) {
      if (index < graph().size() && !splits_graph(graph()[index].op)) continue;
      add_piece({first, index});
      first = index + 1;
    }
  }

  std::optional<Reinstantiation> update(std::span<OpChange> changes,
                                        std::span<ArgumentChange> arguments) override {
    const auto waits = [&](const OpChange& change) {
      return change.index < graph().size() && needs_an_answer(graph()[change.index].op, change.op);
    };
    if (std::ranges::any_of(changes, waits)) backlog_->wait_for(backlog_->latest());
    return ShadowExecutable::update(changes, arguments);
  }

  [[nodiscard]] std::uint64_t instantiations() const override { return instantiations_; }

  void launch(std::optional<Stream> stream) override {
    if (stream) backlog_->at_once([&] { backlog_->queue().follow(*stream); });
    const Failures::Run run = backlog_->begin_launch();
    for (const Piece& piece : pieces_) {
      if (piece.executable)
        backlog_->submit_in(run, [executable = piece.executable] { executable->launch({}); });
      if (piece.end == graph().size() || !graph()[piece.end].op.enabled) continue;
      const OpNode& between = graph()[piece.end];
      backlog_->run(between.name, between.op, run);
    }
    if (!stream) return;
    backlog_->wait_for(backlog_->latest());
    backlog_->queue().precede(*stream);
  }

 private:
  void add_piece(Piece piece) {
    const auto is_work = [](const OpNode& node) { return !std::holds_alternative<ChildOp>(node.op.work); };
    if (std::any_of(graph().begin() + piece.first, graph().begin() + piece.end, is_work)) {
      auto made = backlog_->at_once([&] { return backlog_->queue().instantiate(cut_out(graph(), piece)); });
      // A waiting launch may be its last owner. The backlog drops those with no lock held.
      piece.executable = {made.release(), [backlog = backlog_](Executable* executable) {
                            backlog->at_once([&] { delete executable; });
                          }};
    }
    pieces_.push_back(std::move(piece));
  }

  /// Null for an op that is in no graph of the device's.
  [[nodiscard]] const Piece* piece_of(OpIndex index) const {
    const Piece& piece = *std::ranges::lower_bound(pieces_, index, {}, &Piece::end);
    return index < piece.end && piece.executable ? &piece : nullptr;
  }

  void retire(OpIndex /*index*/) override {}

  void apply(OpIndex index) override {
    if (const Piece* piece = piece_of(index))
      staged_[piece].push_back({piece->local(index), piece->local(graph()[index].op)});
  }

  std::optional<Reinstantiation> commit() override {
    std::optional<Reinstantiation> why;
    for (auto& [piece, changes] : std::exchange(staged_, {})) {
      auto send = [executable = piece->executable, sent = std::move(changes)]() mutable {
        return executable->update(sent);
      };
      if (!backlog_->empty()) {
        backlog_->submit([send = std::move(send)]() mutable { send(); });
      } else if (const auto again = send()) {
        why = {again->op - piece->lead + piece->first, again->reason};
      }
    }
    if (why) ++instantiations_;
    return why;
  }

  void renamed(OpIndex index) override {
    const Piece* piece = piece_of(index);
    if (piece == nullptr) return;
    backlog_->at_once([&] { piece->executable->rename(piece->local(index), graph()[index].name); });
  }

  std::shared_ptr<Backlog> backlog_;
  std::vector<Piece> pieces_;
  std::map<const Piece*, std::vector<OpChange>> staged_;
  std::uint64_t instantiations_ = 1;
};

}  // namespace

std::unique_ptr<Executable> make_split_executable(std::shared_ptr<Backlog> backlog, OpGraph ops) {
  return std::make_unique<SplitExecutable>(std::move(backlog), std::move(ops));
}

}  // namespace hotgraph::runtime
