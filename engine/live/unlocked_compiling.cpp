#include "engine/live/unlocked_compiling.hpp"

#include <algorithm>

namespace hotgraph::detail {
namespace {

using Requests = std::span<const jit::ModuleRequest>;

/// An update compiles its modules, its statements, their fusions and a copy kernel. More batches than that
/// mean that other threads keep changing what it needs, and then it keeps the lock.
constexpr std::size_t most_batches = 6;

/// Another call has had the graph, so what the update has worked out may no longer hold.
struct Overtaken {};

class Detour final : public Workshop::Detour {
 public:
  Detour(Workshop& shop, GraphLock& held) : shop_(shop), held_(held) { shop_.set_detour(this); }
  Detour(const Detour&) = delete;
  Detour& operator=(const Detour&) = delete;
  ~Detour() override {
    if (!held_.owns_lock()) held_.lock();
    shop_.set_detour(nullptr);
  }

  Workshop::Modules compile(Requests requests, Diagnostics& diagnostics) override {
    const auto found = std::ranges::find_if(batches_, [&](const Batch& batch) {
      return std::ranges::equal(batch.requests, requests, asks_the_same);
    });
    const Batch& batch = found == batches_.end() ? add_batch(requests) : *found;
    diagnostics.attempt([&] { batch.mistakes.throw_if_any(); });
    return batch.modules;
  }

 private:
  struct Batch {
    std::vector<jit::ModuleRequest> requests;
    Workshop::Modules modules{};
    Diagnostics mistakes{};
  };

  const Batch& add_batch(Requests requests) {
    Batch& batch = batches_.emplace_back(Batch{{requests.begin(), requests.end()}});
    const bool lets_go = batches_.size() <= most_batches;
    const std::uint64_t owners = held_.mutex()->owners();
    shop_.set_detour(nullptr);
    if (lets_go) held_.unlock();
    jit::CompileCounts counts;
    batch.modules = shop_.run_compiler(requests, counts, batch.mistakes);
    if (lets_go) held_.lock();
    shop_.set_detour(this);
    shop_.add_counts(counts);
    if (held_.mutex()->owners() > owners + 1) throw Overtaken{};
    return batch;
  }

  Workshop& shop_;
  GraphLock& held_;
  std::vector<Batch> batches_;
};

}  // namespace

UpdateReport compiling_unlocked(Workshop& shop, GraphLock& held,
                                const std::function<UpdateReport()>& update) {
  Detour detour{shop, held};
  for (;;) {
    try {
      return update();
    } catch (const Overtaken&) {
      continue;
    }
  }
}

}  // namespace hotgraph::detail
