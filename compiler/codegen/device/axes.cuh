// Reductions along one axis. Each output has a team of threads in one block: a power of two, or the whole
// block. Where there are few outputs, an axis is also split over several blocks.

namespace hg {

// One instruction where `Extreme` takes three. It keeps a NaN too, but not its payload.
template <bool Smallest>
struct AxisExtreme : Extreme<Smallest> {
  template <class T>
  static HG_INLINE T combine(T a, T b) {
#if __CUDA_ARCH__ >= 800
    if constexpr (same<T, f32> && Smallest) {
      asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    } else if constexpr (same<T, f32>) {
      asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    } else
#endif
      a = Extreme<Smallest>::combine(a, b);
    return a;
  }
};
using AxisMin = AxisExtreme<true>;
using AxisMax = AxisExtreme<false>;

// A team has 2^`bits` threads, unless the block has fewer.
HG_INLINE u32 team_of(u32 bits) { return smaller(1u << bits, blockDim.x); }
HG_INLINE u32 teams_of(u32 bits) { return larger(blockDim.x >> bits, 1u); }
// For teams of neighbouring threads.
HG_INLINE u32 member_of(u32 bits) { return threadIdx.x & ((1u << bits) - 1); }
HG_INLINE i64 row_of(u32 bits, u32 block) { return u64(block) * teams_of(bits) + (threadIdx.x >> bits); }

struct Axis {
  i64 outputs;
  i64 length;
  i64 team_bits;
  i64 splits;

  HG_INLINE u32 team() const { return team_of(team_bits); }
  HG_INLINE u32 split() const { return blockIdx.x % u32(splits); }
  HG_INLINE u32 block() const { return blockIdx.x / u32(splits); }
};

// Gives each `team` neighbouring threads their total, combined in a fixed order. For all threads of a block.
// A team is part of a warp or the whole block. Calls with no barrier between them need different `Tag`s.
template <int Tag, class Operation, class Run, class Total>
HG_INLINE void combine_team(Reduction<Operation, Run, Total>& sums, u32 team) {
  if (team <= 32) {
    auto words = bit_cast<Words<Total>>(combine_warp<Operation>(sums.total, team));
    for (u32& word : words.at) word = __shfl_sync(~0u, word, threadIdx.x & 31 & -team);
    sums.total = bit_cast<Total>(words);
    return;
  }
  __shared__ Total warp_totals[axis_threads / 32];
  const Total own = combine_warp<Operation>(sums.total);
  if (threadIdx.x % 32 == 0) warp_totals[threadIdx.x / 32] = own;
  __syncthreads();
  sums.total = Operation::combine(warp_totals[0], warp_totals[1]);
#pragma unroll 1
  for (u32 warp = 2; warp < team / 32; ++warp) sums.total = Operation::combine(sums.total, warp_totals[warp]);
}

// Calls `finish(output, total)` once for each output. The leaders of the teams come with their totals. If the
// axis is split, they leave those in `scratch`, after a count of finished blocks, for the last block.
template <class Operation, class Run, class Total, class Finish>
HG_INLINE void finish_outputs(Reduction<Operation, Run, Total>& sums, const Axis& axis, i64 output,
                              bool leads, u32* scratch, const Finish& finish) {
  constexpr int size = Words<Total>::count;
  leads = leads && output < axis.outputs;
  if (axis.splits == 1) {
    if (leads) finish(output, sums.total);
    return;
  }
  const u32 outputs = axis.outputs;
  volatile u32* totals = scratch + 1;
  if (leads) {
    const auto words = bit_cast<Words<Total>>(sums.total);
    for (int k = 0; k < size; ++k) totals[(axis.split() * outputs + output) * size + k] = words.at[k];
  }
  if (!is_last_block(scratch)) return;
  // It forms new teams: the whole block for one output with many totals, and otherwise up to a warp.
  u32 bits = outputs == 1 && axis.splits > 32 ? 10 : 0;
  while (bits < 5 && 1 << bits < axis.splits && outputs << (bits + 1) <= blockDim.x) ++bits;
  const u32 team = team_of(bits);
#pragma unroll 1
  for (u32 round = 0; round * teams_of(bits) < outputs; ++round) {
    const u32 own = row_of(bits, round);
    const u32 splits = own < outputs ? axis.splits : 0;
    sums.total = Operation::template identity<Total>();
#pragma unroll 4
    for (u32 split = member_of(bits); split < splits; split += team) {
      Words<Total> words;
      for (int k = 0; k < size; ++k) words.at[k] = totals[(split * outputs + own) * size + k];
      sums.total = Operation::combine(sums.total, bit_cast<Total>(words));
    }
    combine_team<0>(sums, team);
    if (own < outputs && member_of(bits) == 0) finish(own, sums.total);
  }
}

// Elements that a thread takes together. They lie `gap` apart, and only those before the offset `left` exist.
template <class T>
using Run = Pack<T, row_lanes>;

// In a row they are neighbours, for wide accesses. If the rows' length keeps them from being aligned, it is
// better for neighbouring threads to have neighbouring elements.
HG_INLINE int gap_in_row(i64 length, u32 team) { return length % 4 == 0 ? 1 : team; }

template <class T, class Offset>
HG_INLINE Run<T> load_run(const T* address, Offset left, Offset gap) {
  if (gap == 1 && left >= row_lanes && are_aligned<row_lanes>(address)) return load_pack<row_lanes>(address);
  Run<T> run{};
#pragma unroll
  for (int lane = 0; lane < row_lanes; ++lane) {
    if (lane * gap < left) run.at[lane] = address[lane * gap];
  }
  return run;
}

template <class T>
HG_INLINE void store_run(T* address, int left, int gap, Run<T> run) {
  if (gap == 1 && left >= row_lanes && are_aligned<row_lanes>(address)) {
    *reinterpret_cast<Run<T>*>(address) = run;
    return;
  }
#pragma unroll
  for (int lane = 0; lane < row_lanes; ++lane) {
    if (lane * gap < left) address[lane * gap] = run.at[lane];
  }
}

template <class T>
HG_INLINE Run<T> repeated(T value) {
  Run<T> run;
#pragma unroll
  for (T& element : run.at) element = value;
  return run;
}

template <class Sums, class Element, class Offset, class... T>
HG_INLINE void take_run(Sums& sums, const Element& element, i64 first, Offset left, Offset gap, Run<T>... runs) {
#pragma unroll
  for (int lane = 0; lane < row_lanes; ++lane) {
    if (lane * gap < left) sums.take_one(element(first + lane * gap, runs.at[lane]...));
  }
  sums.end_run();
}

// A source of a row is the address of its first element there, or its one value there.
template <class T>
HG_INLINE Run<T> run_at(const T* row, i64 column, int left, int gap) {
  return load_run(row + column, left, gap);
}
template <class T>
HG_INLINE Run<T> run_at(T value, i64, int, int) {
  return repeated(value);
}

// Along the last axis. A team takes a stretch of the row at a time, with one run for each thread.
template <class Sums, class Element, class... Sources>
HG_INLINE void combine_row(Sums& sums, const Axis& axis, i64 row, const Element& element, Sources... sources) {
  const int stretch = axis.team() * row_lanes;
  const int gap = gap_in_row(axis.length, axis.team());
  const int own = member_of(axis.team_bits) * (gap == 1 ? row_lanes : 1);
#pragma unroll 1
  for (i64 column = axis.split() * stretch + own; column < axis.length; column += axis.splits * stretch) {
    const int left = smaller<i64>(axis.length - column, stretch);
    take_run(sums, element, row * axis.length + column, left, gap, run_at(sources, column, left, gap)...);
  }
}

// Along any other axis, where neighbouring threads have neighbouring outputs, and so read neighbouring
// elements. `inner` is the number of elements that the axes after it span.
template <class Operation, class Run, class Total, class Finish, class Element, class... T>
HG_INLINE void reduce_columns(Reduction<Operation, Run, Total>& sums, const Axis& axis, i64 inner,
                              u32* scratch, const Finish& finish, const Element& element,
                              const T*... sources) {
  const u32 teams = teams_of(axis.team_bits);
  const u32 member = threadIdx.x / teams;
  const i64 output = i64(axis.block()) * teams + threadIdx.x % teams;
  if (output < axis.outputs) {
    const i64 stride = axis.splits * axis.team() * inner;
    const i64 first = output / inner * axis.length * inner + output % inner;
    const i64 end = first + axis.length * inner;
    i64 k = first + (axis.split() * axis.team() + member) * inner;
#pragma unroll 1
    while (k + (row_lanes - 1) * stride < end) {
#pragma unroll
      for (int lane = 0; lane < row_lanes; ++lane, k += stride) sums.take_one(element(k, sources[k]...));
      sums.end_run();
    }
take_run(sums, element, k, end - k, stride, load_run(sources + k, end - k, stride)...);
  }
  __shared__ Total totals[axis_threads];
#pragma unroll 1
  for (u32 distance = axis.team() / 2; distance > 0; distance /= 2) {
    if (member >= distance && member < 2 * distance) totals[threadIdx.x] = sums.total;
    __syncthreads();
    if (member < distance)
      sums.total = Operation::combine(sums.total, totals[threadIdx.x + distance * teams]);
  }
  finish_outputs(sums, axis, output, member == 0, scratch, finish);
}

}  // namespace hg
