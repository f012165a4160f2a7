#include "engine/profile/stamps.hpp"

#include <algorithm>
#include <cstring>

namespace hotgraph::detail {
namespace {

/// What the log holds besides one stamp of each site.
constexpr std::size_t room_for_loops = 100'000;

struct StampArguments {
  std::byte* tally{};
  std::byte* logged{};
  std::byte* log{};
  std::uint64_t room{};
  std::uint64_t site{};
};

constexpr const char* stamp_source = R"(
typedef unsigned long long Word;
struct Pair { Word first, second; };
struct Stamp { Pair *tally, *logged, *log; Word room, site; };

extern "C" __global__ void hotgraph_stamp(const Stamp stamp) {
  const Word place = atomicAdd(&stamp.logged->second, 1ULL);
  Word now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) : : "memory");
  atomicAdd(&stamp.tally->first, now);
  atomicAdd(&stamp.tally->second, 1ULL);
  if (place < stamp.room) stamp.log[place] = {now, stamp.site};
}
)";

runtime::Span allocate(Session& session, std::size_t bytes) {
  return {session.allocate("(timestamps)", MemoryKind::device, bytes), 0, bytes};
}

template <class T>
std::vector<T> read(runtime::Queue& queue, const runtime::Span& from, std::size_t count) {
  std::vector<T> items(count);
  if (count > 0) queue.read({from.memory, 0, count * sizeof(T)}, std::as_writable_bytes(std::span{items}));
  return items;
}

}  // namespace

Stamps::Stamps(Session& session, ModuleSet& modules, std::size_t sites)
    : queue_(session.queue()),
      kernel_(modules.utility(
          {.symbol = "hotgraph_stamp", .parameters = {{0, sizeof(StampArguments)}}, .source = stamp_source})),
      room_(sites + room_for_loops),
      tallies_(allocate(session, (sites + 1) * sizeof(Tally))),
      log_(allocate(session, room_ * sizeof(Entry))) {
  clear();
}

runtime::Op Stamps::op(Site site) const {
  const StampArguments arguments{tallies_.address() + site * sizeof(Tally),
                                 tallies_.address() + tallies_.bytes - sizeof(Tally), log_.address(), room_,
                                 site};
  runtime::KernelOp launch{.kernel = kernel_,
                           .grid = {1, 1, 1},
                           .block = {1, 1, 1},
                           .arguments = std::vector<std::byte>(sizeof arguments),
                           .accesses = {{tallies_, true}, {log_, true}}};
  std::memcpy(launch.arguments.data(), &arguments, sizeof arguments);
  return {std::move(launch), true};
}

void Stamps::clear() { queue_.run("(timestamps)", {runtime::FillOp{MemoryKind::device, tallies_}, true}); }

std::vector<Stamps::Tally> Stamps::tallies() {
  return read<Tally>(queue_, tallies_, tallies_.bytes / sizeof(Tally) - 1);
}

Stamps::Log Stamps::log() {
  const std::uint64_t taken = read<Tally>(queue_, tallies_, tallies_.bytes / sizeof(Tally)).back().count;
  return {read<Entry>(queue_, log_, std::min<std::uint64_t>(taken, room_)), taken > room_};
}

double measure_stamp_cost(Session& session, ModuleSet& modules) {
  constexpr Site length = 33;
  constexpr std::size_t rounds = 9;
  Stamps stamps{session, modules, length};
  runtime::OpGraph chain;
  for (Site site = 0; site < length; ++site) {
    chain.push_back({.name = "(timestamp)", .op = stamps.op(site)});
    if (site > 0) chain.back().dependencies = {site - 1};
  }
  const auto executable = session.queue().instantiate(std::move(chain));
  std::vector<std::uint64_t> spans;
  while (spans.size() < rounds) {
    stamps.clear();
    executable->launch(std::nullopt);
    const std::vector<Stamps::Tally> tallies = stamps.tallies();
    spans.push_back(tallies.back().sum - tallies.front().sum);
  }
  std::ranges::sort(spans);
  return static_cast<double>(spans[rounds / 2]) / (length - 1);
}

}  // namespace hotgraph::detail
