#include "runtime/cpu/ptx/machine/memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <tuple>

#include "runtime/cpu/ptx/machine/block.hpp"
#include "runtime/cpu/ptx/machine/simd.hpp"
#include "runtime/cpu/ptx/machine/source_map.hpp"

namespace hotgraph::ptx {
namespace {

/// No buffer is blamed for an address farther from it than any 32-bit index reaches.
constexpr std::uint64_t farthest_overrun = std::uint64_t{1} << 36;
constexpr std::uint64_t null_page = 1U << 16;

/// Something that the kernel may have meant to reach, and the part of it that it was given.
struct Target {
  std::string name;
  std::uint64_t begin{};
  std::uint64_t bytes{};
  std::uint64_t given_offset{};
  std::uint64_t given_bytes{};
  bool writable{};
  bool is_buffer{};
  bool is_withheld{};
};

std::uint64_t distance(std::uint64_t address, std::uint64_t begin, std::uint64_t bytes) {
  if (address - begin < bytes) return 0;
  return std::min(begin - address, address - (begin + bytes) + 1);
}

Target whole(std::string name, std::uint64_t begin, std::uint64_t bytes, bool writable) {
  return {std::move(name), begin, bytes, 0, bytes, writable};
}

std::vector<Target> global_targets(const Launch& launch, Space space) {
  std::vector<Target> targets;
  for (const auto& [span, writes] : launch.op.accesses) {
    if (!span.memory || space == Space::constant) continue;
    targets.push_back({fmt::format("buffer '{}'", span.memory->name()),
                       reinterpret_cast<std::uintptr_t>(span.memory->address()), span.memory->bytes(),
                       span.offset, span.bytes, writes, true});
  }
  if (launch.op.buffers && space != Space::constant) {
    const bool is_given = launch.op.indirect >= runtime::IndirectAccess::reads;
    for (const auto& memory : *launch.op.buffers) {
      targets.push_back({fmt::format("buffer '{}'", memory->name()),
                         reinterpret_cast<std::uintptr_t>(memory->address()), memory->bytes(), 0,
                         is_given ? memory->bytes() : 0, false, true, !is_given});
    }
  }
  for (const Region& variable : launch.code.named_variables) {
    targets.push_back(whole(
        fmt::format("{} '{}'", variable.writable ? "variable" : "constant", readable_name(variable.name).id),
        variable.begin, variable.bytes, variable.writable));
  }
  return targets;
}

std::vector<Target> targets_in(const Warp& warp, Space space) {
  const Launch& launch = warp.block().launch();
  if (space == Space::param) return {whole("its parameters", 0, launch.code.parameter_bytes, false)};
  if (space == Space::local) {
    const Frame& frame = warp.frame();
    return {whole("its local memory", 0, frame.local_base + frame.function->local_bytes, true)};
  }
  if (space != Space::shared) return global_targets(launch, space);
  std::vector<Target> targets;
  for (const Region& region : warp.block().shared()) {
    targets.push_back(whole(region.begin == dynamic_shared_address
                                ? "dynamic shared memory"
                                : fmt::format("shared variable '{}'", readable_name(region.name).id),
                            region.begin, region.bytes, true));
  }
  return targets;
}

std::string objection(const Target& target, std::uint64_t offset, Access access) {
  const auto within = [&](std::uint64_t begin, std::uint64_t bytes) {
    return offset - begin < bytes && access.bytes <= bytes - (offset - begin);
  };
  if (!within(0, target.bytes)) return fmt::format("out of bounds: it has {} bytes", target.bytes);
  if (!target.is_buffer) return "which is read-only here";
  const std::string remedy = fmt::format("list the buffer under '{}'", access.writes ? "writes" : "reads");
  if (target.is_withheld) return "which it was not given; " + remedy;
  if (!within(target.given_offset, target.given_bytes)) {
    return fmt::format(
        "outside the slice that it was given, bytes {} to {}; if that is meant, take out 'confined' or {}",
        target.given_offset, target.given_offset + target.given_bytes, remedy);
  }
  return "which is read-only here; " + remedy;
}

/// Says what a refused access did, in terms of the buffer or variable that it was nearest to.
std::string describe_bad_access(const Warp& warp, std::uint64_t address, Access access,
                                bool only_misaligned) {
  Space space = access.space;
  if (space == Space::generic) {
    space = space_of(address);
    address -= window_of(space);
  }
  const std::string action = fmt::format("{} {} byte{}", access.writes ? "writes" : "reads", access.bytes,
                                         access.bytes == 1 ? "" : "s");
  if (space == Space::global && address < null_page) {
    return fmt::format("{} at offset {} of a null pointer", action, address);
  }

  const std::vector<Target> targets = targets_in(warp, space);
  const auto remoteness = [address](const Target& target) {
    return std::tuple{distance(address, target.begin, target.bytes), target.is_withheld,
                      distance(address, target.begin + target.given_offset, target.given_bytes)};
  };
  const auto nearest = std::ranges::min_element(targets, {}, remoteness);
  if (nearest == targets.end() || std::get<0>(remoteness(*nearest)) > farthest_overrun) {
    return fmt::format("{} at address {:#x}, {}", action, address,
                       only_misaligned ? "misaligned" : "out of bounds of all memory that it was given");
  }
  const std::uint64_t offset = address - nearest->begin;
  return fmt::format("{} at offset {} of {}, {}", action, static_cast<std::int64_t>(offset), nearest->name,
                     only_misaligned
                         ? fmt::format("misaligned: the address must be a multiple of {}", access.bytes)
                         : objection(*nearest, offset, access));
}

/// A region as one kind of access sees it.
struct View {
  std::uint64_t begin{};
  std::uint64_t bytes{};
  const std::byte* host{};
  std::uint32_t lane_stride{};
};

const Region* find(const std::vector<Region>& regions, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(regions, address, {}, &Region::begin);
  if (after == regions.begin() || address - after[-1].begin >= after[-1].bytes) return nullptr;
  return &after[-1];
}

View view_of(const Region* region, bool writes) {
  if (region == nullptr || (writes && !region->writable)) return {};
  return {region->begin, region->bytes, region->host};
}

/// Empty when nothing may be accessed at `address`.
View locate(Warp& warp, Space space, std::uint64_t address, bool writes) {
  const Launch& launch = warp.block().launch();
  std::uint64_t window = 0;
  if (space == Space::generic) {
    space = space_of(address);
    window = window_of(space);
  }
  View view;
  if (space == Space::shared) {
    view = view_of(find(warp.block().shared(), address - window), writes);
  } else if (space == Space::local) {
    view = {0, warp.frame().local_base + warp.frame().function->local_bytes, warp.local(0),
            static_cast<std::uint32_t>(warp.local_stride())};
  } else if (space == Space::param) {
    view = {0, writes ? 0 : launch.code.parameter_bytes, launch.op.arguments.data()};
  } else {
    const Region* region = find(writes ? launch.writable : launch.readable, address);
    view = view_of(region != nullptr ? region : find(*launch.code.variables, address), writes);
  }
  view.begin += window;
  return view;
}

/// Translates all lanes as if they were in `view`, and returns whether those of `lanes` are.
template <class Base, bool AllLanes>
bool translate(const Base* bases, std::uint64_t offset, const View& view, std::uint64_t bytes, Mask lanes,
               Pointers& pointers) {
  const std::uint64_t begin = view.begin;
  const std::uint64_t last = view.bytes - bytes;
  const auto host = reinterpret_cast<std::uintptr_t>(view.host);
  // A distance is from 0 to `last` when neither it nor `last` minus it has the top bit set.
  std::uint64_t outside = last;
  std::uint64_t address_bits = 0;
  HOTGRAPH_INDEPENDENT_LANES
#pragma GCC unroll 8
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const std::uint64_t counts = AllLanes ? ~std::uint64_t{0} : lane_mask<std::uint64_t>(lanes, lane);
    const std::uint64_t address = static_cast<Base>(bases[lane] + static_cast<Base>(offset));
    const std::uint64_t distance = address - begin;
    outside |= (distance | (last - distance)) & counts;
    address_bits |= address & counts;
    pointers.hosts[lane] = host + distance;
  }
  if (const std::uint64_t stride = view.lane_stride; stride != 0) {
    for (unsigned lane = 0; lane < warp_size; ++lane) pointers.hosts[lane] += lane * stride;
  }
  return (outside >> 63 | (address_bits & (bytes - 1))) == 0;
}

/// The usual case: all lanes reach the region that the first one does, and rightly.
template <class Base>
bool resolve_together(Warp& warp, const Base* bases, std::uint64_t offset, Access access, Mask lanes,
                      Pointers& pointers) {
  const View view =
      locate(warp, access.space, static_cast<Base>(bases[first_lane(lanes)] + offset), access.writes);
  return lanes == all_lanes ? translate<Base, true>(bases, offset, view, access.bytes, lanes, pointers)
                            : translate<Base, false>(bases, offset, view, access.bytes, lanes, pointers);
}

template <class Base>
void resolve_row(Warp& warp, const Base* bases, std::uint64_t offset, Access access, Mask lanes,
                 Pointers& pointers) {
  if (fastest<resolve_together<Base>>()(warp, bases, offset, access, lanes, pointers)) return;
  for_each_lane(lanes, [&](unsigned lane) {
    const auto address = static_cast<Base>(bases[lane] + offset);
    pointers.hosts[lane] = reinterpret_cast<std::uintptr_t>(resolve(warp, lane, address, access));
  });
}

}  // namespace

Space space_of(std::uint64_t generic) {
  for (const Space space : {Space::shared, Space::local, Space::param}) {
    if (generic >> 56 == window_of(space) >> 56) return space;
  }
  return Space::global;
}

bool is_constant(const Warp& warp, std::uint64_t generic) {
  const Region* const variable = find(*warp.block().launch().code.variables, generic);
  return variable != nullptr && !variable->writable;
}

void resolve(Warp& warp, Slot base, bool narrow_base, std::uint64_t offset, Access access, Mask lanes,
             Pointers& pointers) {
  if (narrow_base) return resolve_row(warp, warp.row<std::uint32_t>(base), offset, access, lanes, pointers);
  resolve_row(warp, warp.row<std::uint64_t>(base), offset, access, lanes, pointers);
}

std::byte* resolve(Warp& warp, unsigned lane, std::uint64_t address, Access access) {
  const View view = locate(warp, access.space, address, access.writes);
  const std::uint64_t distance = address - view.begin;
  const bool inside = distance < view.bytes && access.bytes <= view.bytes - distance;
  if (!inside || address % access.bytes != 0)
    throw Fault{lane, describe_bad_access(warp, address, access, inside)};
  // `locate` gives nothing read-only to a write.
  return const_cast<std::byte*>(view.host) + distance + std::size_t{lane} * view.lane_stride;
}

}  // namespace hotgraph::ptx
