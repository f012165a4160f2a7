#pragma once

#include <array>

#include "runtime/cpu/ptx/machine/code.hpp"

namespace hotgraph::ptx {

/// `lane_bit` as a table, which loops over lanes can be vectorised with.
inline constexpr std::array<Mask, warp_size> lane_bits = [] {
  std::array<Mask, warp_size> bits{};
  for (unsigned lane = 0; lane < warp_size; ++lane) bits[lane] = lane_bit(lane);
  return bits;
}();

/// All ones when `lane` is one of `lanes`, else zero.
template <class T>
[[nodiscard]] inline T lane_mask(Mask lanes, unsigned lane) {
  return static_cast<T>(-static_cast<std::int32_t>((lanes & lane_bits[lane]) != 0));
}

// Before a loop over lanes whose rows are either the same or apart, which g++ needs to hear to vectorise it.
#if defined(__clang__)
#define HOTGRAPH_INDEPENDENT_LANES
#else
#define HOTGRAPH_INDEPENDENT_LANES _Pragma("GCC ivdep")
#endif

#if defined(__x86_64__)
template <auto Body, class... Arguments>
[[gnu::target("avx2,fma,bmi2,popcnt"), gnu::flatten]] auto with_avx2(Arguments... arguments) {
  return Body(arguments...);
}

[[nodiscard]] inline bool has_avx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
}
#endif

template <auto Body, class Result, class... Arguments>
[[nodiscard]] auto fastest_of(Result (*portable)(Arguments...)) -> Result (*)(Arguments...) {
#if defined(__x86_64__)
  if (has_avx2()) return with_avx2<Body, Arguments...>;
#endif
  return portable;
}

/// The function `Body`, compiled for the widest vectors that this processor has.
template <auto Body>
[[nodiscard]] auto fastest() {
  return fastest_of<Body>(Body);
}

}  // namespace hotgraph::ptx
