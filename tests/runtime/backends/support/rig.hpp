#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "hotgraph/error.hpp"
#include "runtime/api/backend.hpp"

namespace hotgraph::test {

using runtime::Op;
using runtime::OpGraph;
using runtime::OpIndex;
using runtime::Span;
using Words = std::vector<std::uint32_t>;

/// `add(p, v)` and `multiply(p, v)` change one word a thread. `add_bias(p, v)` adds the variable `bias`.
/// `through_shared(p, v)` passes 7 through shared memory at byte `v`. `spin(p, v)` runs while `*p` is `v`.
[[nodiscard]] runtime::Image arithmetic_ptx();
inline const std::vector<runtime::ParameterSlot> pointer_and_word{{0, 8}, {8, 4}};

[[nodiscard]] Op kernel(std::shared_ptr<runtime::Kernel> function, const Span& words, std::uint32_t value);
[[nodiscard]] Op copy(const Span& from, const Span& to);
[[nodiscard]] Op fill(const Span& to, std::uint32_t pattern, std::uint32_t pattern_bytes = 4);
[[nodiscard]] Op host(std::function<void()> body);
[[nodiscard]] Op record(std::shared_ptr<runtime::Event> event);
[[nodiscard]] Op wait(std::shared_ptr<runtime::Event> event);
[[nodiscard]] Op child();
[[nodiscard]] Op conditional(runtime::ConditionalOp::Kind kind);
/// With nothing but its fixed fields.
[[nodiscard]] Op disabled(const Op& op);
[[nodiscard]] runtime::KernelOp& as_kernel(Op& op);
[[nodiscard]] Span slice(const Span& words, std::size_t first, std::size_t count);

struct Step {
  Step(Op work, OpIndex holder = runtime::no_parent) : op(std::move(work)), parent(holder) {}
  Op op;
  OpIndex parent;
};

/// Each op comes after the one before it in the same parent. They are named `op0`, `op1` and so on.
[[nodiscard]] OpGraph chain(const std::vector<Step>& steps);
std::optional<runtime::Reinstantiation> update(runtime::Executable& executable,
                                               std::vector<runtime::OpChange> changes);

/// Whether `condition` holds within a minute, which leaves room for NVRTC on a busy machine.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);

/// Holds launches in flight. It opens by itself when it is destroyed, or after a minute, so that a call
/// that wrongly waits for it fails its test and does not hang.
class Latch {
 public:
  ~Latch() { open(); }
  /// The body of a callback that waits here.
  [[nodiscard]] std::function<void()> holder() const;
  [[nodiscard]] Op op() const { return host(holder()); }
  /// Returns once a launch has reached it.
  void await_arrival() const;
  /// Whether it was still holding.
  bool open();

 private:
  struct State;
  static std::shared_ptr<State> closed();
  std::shared_ptr<State> state_ = closed();
};

class Warnings {
 public:
  [[nodiscard]] WarningHandler handler() const;
  [[nodiscard]] std::vector<std::string> take();

 private:
  struct Log {
    std::mutex mutex;
    std::vector<std::string> messages;
  };
  std::shared_ptr<Log> log_ = std::make_shared<Log>();
};

/// A backend with a queue and the test kernels.
struct Rig {
  explicit Rig(std::shared_ptr<runtime::Backend> opened);

  [[nodiscard]] Span words(const Words& values, MemoryKind kind = MemoryKind::device) const;
  void write(const Span& to, const Words& values) const;
  [[nodiscard]] Words read(const Span& from) const;
  [[nodiscard]] Op call(const std::string& symbol, const Span& words, std::uint32_t value) const;
  [[nodiscard]] Op add(const Span& words, std::uint32_t value) const { return call("add", words, value); }
  /// A kernel that gives the conditional at `index` the value of `word`.
  [[nodiscard]] Op decide(OpIndex index, const Span& word) const;
  [[nodiscard]] std::unique_ptr<runtime::Executable> instantiate(const std::vector<Step>& steps) const;
  void sync() const { queue->fence()->wait(); }

  std::shared_ptr<runtime::Backend> backend;
  std::shared_ptr<runtime::Queue> queue;
  std::shared_ptr<runtime::Module> module;
};

}  // namespace hotgraph::test
