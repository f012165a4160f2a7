#include "tests/runtime/backends/support/rig.hpp"

#include <fmt/core.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <map>
#include <thread>

#include "runtime/support/overloaded.hpp"

namespace hotgraph::test {
namespace {

using namespace runtime;

constexpr const char* ptx_header = ".version 7.0\n.target sm_75\n.address_size 64\n";

/// `body` finds the thread's word at `%at` and in `%word`, and the second argument in `%value`.
std::string word_kernel(std::string_view name, std::string_view body) {
  return fmt::format(R"(
.visible .entry {}(.param .u64 words, .param .u32 operand) {{
  .reg .b32 %index, %size, %lane, %word, %value;
  .reg .b64 %at, %offset;
  .reg .pred %same;
  ld.param.u64 %at, [words];
  ld.param.u32 %value, [operand];
  mov.u32 %index, %ctaid.x;
  mov.u32 %size, %ntid.x;
  mov.u32 %lane, %tid.x;
  mad.lo.u32 %index, %index, %size, %lane;
  mul.wide.u32 %offset, %index, 4;
  add.u64 %at, %at, %offset;
  ld.u32 %word, [%at];
  {}
  st.u32 [%at], %word;
  ret;
}})",
                     name, body);
}

constexpr const char* decide_ptx = R"(
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
.visible .entry decide(.param .u64 word, .param .u64 conditional) {
  .reg .b32 %value;
  .reg .b64 %at, %handle;
  ld.param.u64 %at, [word];
  ld.param.u64 %handle, [conditional];
  ld.u32 %value, [%at];
  {
    .param .b64 first;
    .param .b32 second;
    st.param.b64 [first], %handle;
    st.param.b32 [second], %value;
    call.uni cudaGraphSetConditional, (first, second);
  }
  ret;
})";

}  // namespace

Image arithmetic_ptx() {
  return {
      Image::Format::ptx, "arithmetic.ptx",
      std::string{ptx_header} +
          ".visible .global .align 4 .u32 bias;\n.extern .shared .align 4 .b8 tile[];\n" +
          word_kernel("add", "add.u32 %word, %word, %value;") +
          word_kernel("multiply", "mul.lo.u32 %word, %word, %value;") +
          word_kernel("add_bias", "ld.global.u32 %value, [bias]; add.u32 %word, %word, %value;") +
          word_kernel("through_shared",
                      "mov.u32 %index, tile; add.u32 %index, %index, %value; mov.u32 %word, 7;"
                      "st.volatile.shared.u32 [%index], %word; ld.volatile.shared.u32 %word, [%index];") +
          word_kernel(
              "spin",
              "again: ld.volatile.u32 %word, [%at]; setp.eq.u32 %same, %word, %value; @%same bra again;")};
}

Op kernel(std::shared_ptr<Kernel> function, const Span& words, std::uint32_t value) {
  KernelOp op{.kernel = std::move(function),
              .block = {static_cast<std::uint32_t>(words.bytes / 4)},
              .accesses = {{words, true}}};
  const std::byte* address = words.address();
  op.arguments.resize(12);
  std::memcpy(op.arguments.data(), &address, 8);
  std::memcpy(&op.arguments[8], &value, 4);
  return {std::move(op), true};
}

Op copy(const Span& from, const Span& to) {
  return {
      CopyOp{from.memory->kind(), to.memory->kind(), from, to, from.memory->pooled() || to.memory->pooled()},
      true};
}

Op fill(const Span& to, std::uint32_t pattern, std::uint32_t pattern_bytes) {
  return {FillOp{to.memory->kind(), to, pattern, pattern_bytes}, true};
}

Op host(std::function<void()> body) {
  return {HostOp{std::make_shared<PlainHostFunction>(std::move(body))}, true};
}
Op record(std::shared_ptr<Event> event) { return {RecordOp{std::move(event)}, true}; }
Op wait(std::shared_ptr<Event> event) { return {WaitOp{std::move(event)}, true}; }
Op child() { return {ChildOp{}, true}; }
Op conditional(ConditionalOp::Kind kind) { return {ConditionalOp{kind}, true}; }

Op disabled(const Op& op) {
  const Overloaded strip{
      [](const KernelOp& work) {
        return Op{KernelOp{work.cluster, work.cooperative, work.priority}};
      },
      [](const CopyOp& work) {
        return Op{CopyOp{work.from_kind, work.to_kind, {}, {}, work.by_kernel}};
      },
      [](const FillOp& work) { return Op{FillOp{work.kind}}; },
      []<class Work>(const Work&) { return Op{Work{}}; },
  };
  return std::visit(strip, op.work);
}

KernelOp& as_kernel(Op& op) { return std::get<KernelOp>(op.work); }

Span slice(const Span& words, std::size_t first, std::size_t count) {
  return {words.memory, words.offset + 4 * first, 4 * count};
}

OpGraph chain(const std::vector<Step>& steps) {
  OpGraph graph;
  std::map<OpIndex, std::vector<OpIndex>> previous;
  for (const Step& step : steps) {
    const auto index = static_cast<OpIndex>(graph.size());
    graph.push_back(
        {fmt::format("op{}", index), step.parent, std::exchange(previous[step.parent], {index}), step.op});
  }
  return graph;
}

std::optional<runtime::Reinstantiation> update(Executable& executable, std::vector<OpChange> changes) {
  return executable.update(changes);
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{1};
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds{200});
  }
  return true;
}

struct Latch::State {
  std::atomic<bool> reached = false;
  std::atomic<bool> open = false;
};

std::shared_ptr<Latch::State> Latch::closed() { return std::make_shared<State>(); }

std::function<void()> Latch::holder() const {
  return [state = state_] {
    state->reached = true;
    if (!eventually([&] { return state->open.load(); })) state->open = true;
  };
}

void Latch::await_arrival() const {
  if (!eventually([&] { return state_->reached.load(); })) throw Error("no launch reached the latch");
}

bool Latch::open() { return !state_->open.exchange(true); }

WarningHandler Warnings::handler() const {
  return [log = log_](const std::string& message) {
    const std::lock_guard lock{log->mutex};
    log->messages.push_back(message);
  };
}

std::vector<std::string> Warnings::take() {
  const std::lock_guard lock{log_->mutex};
  return std::exchange(log_->messages, {});
}

Rig::Rig(std::shared_ptr<Backend> opened)
    : backend(std::move(opened)), queue(backend->create_queue()), module(backend->load({arithmetic_ptx()})) {}

Span Rig::words(const Words& values, MemoryKind kind) const {
  Span span{backend->allocate("words", kind, 4 * values.size()), 0, 4 * values.size()};
  write(span, values);
  return span;
}

void Rig::write(const Span& to, const Words& values) const {
  queue->write(to, std::as_bytes(std::span{values}));
}

Words Rig::read(const Span& from) const {
  Words values(from.bytes / 4);
  queue->read(from, std::as_writable_bytes(std::span{values}));
  return values;
}

Op Rig::call(const std::string& symbol, const Span& words, std::uint32_t value) const {
  return kernel(module->find_kernel(symbol, pointer_and_word), words, value);
}

Op Rig::decide(OpIndex index, const Span& word) const {
  const Image image{Image::Format::ptx, "decide.ptx", std::string{ptx_header} + decide_ptx};
  Op op = kernel(backend->load({image})->find_kernel("decide", {{0, 8}, {8, 8}}), word, 0);
  as_kernel(op).arguments.resize(16);
  as_kernel(op).handles = {{8, index}};
  return op;
}

std::unique_ptr<Executable> Rig::instantiate(const std::vector<Step>& steps) const {
  return queue->instantiate(chain(steps));
}

}  // namespace hotgraph::test
