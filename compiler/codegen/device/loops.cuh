// The loops of `map` and `reduce`. `element` takes the flat index and one element of each source.

namespace hg {

// A reduction can be compiled as two halves: 1 ends when the blocks have published their totals, and 2 starts
// with gathering them.
#ifndef HG_HALF
#define HG_HALF 0
#endif
constexpr bool only_publishes = HG_HALF == 1;
constexpr bool only_gathers = HG_HALF == 2;

// Neighbouring elements, moved in accesses of up to 16 bytes.
template <class T, int Lanes>
struct alignas(sizeof(T) * Lanes < 16 ? sizeof(T) * Lanes : 16) Pack {
  T at[Lanes];
};

template <int Lanes, class... T>
HG_INLINE bool are_aligned(const T*... addresses) {
  return (0 | ... | u32(u64(addresses) % alignof(Pack<T, Lanes>))) == 0;
}

template <int Lanes, class T>
HG_INLINE Pack<T, Lanes> load_pack(const T* address) {
  return *reinterpret_cast<const Pack<T, Lanes>*>(address);
}

template <class Result, int Lanes, class Element, class... T>
HG_INLINE Pack<Result, Lanes> compute_pack(const Element& element, i64 first, Pack<T, Lanes>... packs) {
  Pack<Result, Lanes> results;
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) results.at[lane] = element(first + lane, packs.at[lane]...);
  return results;
}

HG_INLINE i64 thread_number() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
HG_INLINE i64 thread_count() { return i64(gridDim.x) * blockDim.x; }

// Lets the next kernel be launched while this one runs; it still waits for this one's end. That hides the
// launch, and the disabled nodes on the way, but it slows a large grid.
HG_INLINE void release_followers() {
#if __CUDA_ARCH__ >= 900
  if (gridDim.x <= 256) asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <int Lanes, class Target, class Element, class... T>
HG_INLINE void map(Target* target, i64 count, const Element& element, const T*... sources) {
  i64 packed = 0;
  if constexpr (Lanes > 1 || sizeof(Target) == 16) {
    if (are_aligned<Lanes>(target, sources...)) packed = count & -Lanes;
#pragma unroll 1
    for (i64 k = thread_number() * Lanes; k < packed; k += thread_count() * Lanes) {
      *reinterpret_cast<Pack<Target, Lanes>*>(target + k) =
          compute_pack<Target, Lanes>(element, k, load_pack<Lanes>(sources + k)...);
    }
  }
#pragma unroll 1
  for (i64 k = packed + thread_number(); k < count; k += thread_count())
    target[k] = element(k, sources[k]...);
}

// Takes a flat index apart, from the last axis to the first, and adds up the offset of an operand's element.
struct Walk {
  u64 rest;
  i64 offset = 0;

  // The estimate from the reciprocal is at most 1 too small, and much cheaper than a division.
  HG_INLINE Walk step(u64 extent, u64 reciprocal, i64 stride) const {
    const u64 quotient = __umul64hi(rest, reciprocal);
    const u64 place = rest - quotient * extent;
    const bool carries = place >= extent;
    return {quotient + carries, offset + i64(carries ? place - extent : place) * stride};
  }
  HG_INLINE i64 end(i64 stride) const { return offset + i64(rest) * stride; }
};

// A `map` whose target is a region. `offset_of` rises with the flat index.
template <int Lanes, class Target, class Offset, class Element, class... T>
HG_INLINE void map_region(Target* target, const Offset& offset_of, i64 count, const Element& element,
                          const T*... sources) {
  const i64 packed = are_aligned<Lanes>(sources...) ? count & -Lanes : 0;
#pragma unroll 1
  for (i64 k = thread_number() * Lanes; k < packed; k += thread_count() * Lanes) {
    const auto results = compute_pack<Target, Lanes>(element, k, load_pack<Lanes>(sources + k)...);
    Target* first = target + offset_of(k);
    if (target + offset_of(k + Lanes - 1) == first + (Lanes - 1) && are_aligned<Lanes>(first)) {
      *reinterpret_cast<Pack<Target, Lanes>*>(first) = results;
    } else {
#pragma unroll
      for (int lane = 0; lane < Lanes; ++lane) target[offset_of(k + lane)] = results.at[lane];
    }
  }
#pragma unroll 1
  for (i64 k = packed + thread_number(); k < count; k += thread_count())
    target[offset_of(k)] = element(k, sources[k]...);
}

// An integer of 128 bits, which no sum overflows in any order.
struct Exact {
  u64 low;
  i64 high;

  Exact() = default;
  HG_INLINE Exact(i64 x) : low(x), high(x >> 63) {}
  HG_INLINE Exact(u64 x) : low(x), high(0) {}
};

// Whether an integer type holds a total, less its fraction.
template <class T, class Total>
HG_INLINE bool fits(Total total) {
  if constexpr (is_real<Total>) {
    constexpr Total end = Total(highest<T> / 2 + 1) * 2;
    return trunc(total) >= Total(lowest<T>) && total < end;
  } else {
    const Exact given = total;
    const Exact kept = is_signed<T> ? Exact(i64(T(given.low))) : Exact(u64(T(given.low)));
    return kept.low == given.low && kept.high == given.high;
  }
}

template <class Total>
HG_INLINE f64 approximate(Total total) {
  if constexpr (same<Total, Exact>) {
    return fits<i64>(total) ? f64(i64(total.low)) : add(multiply(f64(total.high), 0x1p64), f64(total.low));
  } else {
    return f64(total);
  }
}

HG_INLINE Exact add(Exact a, Exact b) {
  a.low += b.low;
  a.high += b.high + (a.low < b.low);
  return a;
}

template <class To, class From>
HG_INLINE To promote(From x) {
  if constexpr (same<To, Exact>) {
    return x;
  } else {
    return convert<To>(x);
  }
}

struct Sum {
  template <class T>
  static HG_INLINE T identity() {
    return T{};
  }
  template <class T>
  static HG_INLINE T combine(T a, T b) {
    return add(a, b);
  }
};

template <bool Smallest>
struct Extreme {
  template <class T>
  static HG_INLINE T identity() {
    if constexpr (is_real<T>) {
      return __uint_as_float(Smallest ? 0x7F800000 : 0xFF800000);
    } else {
      return Smallest ? highest<T> : lowest<T>;
    }
  }
  template <class T>
  static HG_INLINE T combine(T a, T b) {
    return Smallest ? smaller(a, b) : larger(a, b);
  }
};
using Min = Extreme<true>;
using Max = Extreme<false>;

// A value and its flat index, which is in halves so that there is no padding.
template <class T>
struct Indexed {
  using Value = T;

  T value;
  u32 low;
  u32 high;

  static HG_INLINE Indexed at(i64 index, T value) { return {value, u32(index), u32(index >> 32)}; }
  HG_INLINE i64 index() const { return i64(high) << 32 | low; }
};

// A NaN beats any number, and of equals the first wins, so the order of combining does not matter.
template <bool Smallest>
struct ArgExtreme {
  template <class T>
  static HG_INLINE T identity() {
    return T::at(highest<i64>, Extreme<Smallest>::template identity<typename T::Value>());
  }
  template <class T>
  static HG_INLINE T combine(T a, T b) {
    const bool is_tie = a.value == b.value || (is_nan(a.value) && is_nan(b.value));
    const bool is_beyond = is_nan(b.value) || (Smallest ? b.value < a.value : b.value > a.value);
    return (is_tie ? b.index() < a.index() : is_beyond) ? b : a;
  }
};
using ArgMin = ArgExtreme<true>;
using ArgMax = ArgExtreme<false>;

template <class T>
struct Words {
  static constexpr int count = sizeof(T) / 4;
  u32 at[count];
};

// Combines each `lanes` neighbours in a warp, a power of two. Only the first of them gets the result.
template <class Operation, class Total>
HG_INLINE Total combine_warp(Total total, u32 lanes = 32) {
#pragma unroll
  for (u32 distance = 16; distance > 0; distance /= 2) {
    if (distance >= lanes) continue;
    auto words = bit_cast<Words<Total>>(total);
    for (u32& word : words.at) word = __shfl_down_sync(~0u, word, distance);
    total = Operation::combine(total, bit_cast<Total>(words));
  }
  return total;
}

// The threads' totals combined in a fixed tree. Only thread 0 gets the result.
template <class Operation, class Total>
HG_INLINE Total combine_block(Total total) {
  __shared__ Total warp_totals[most_threads / 32];
  total = combine_warp<Operation>(total);
  if (blockDim.x == 32) return total;
  if (threadIdx.x % 32 == 0) warp_totals[threadIdx.x / 32] = total;
  __syncthreads();
  total = threadIdx.x < blockDim.x / 32 ? warp_totals[threadIdx.x] : Operation::template identity<Total>();
  __syncthreads();
  return threadIdx.x < 32 ? combine_warp<Operation>(total) : total;
}

// True in the block that finishes last, which then sees all that the others did. The count wraps back to 0.
HG_INLINE bool is_last_block(u32* finished_blocks) {
  if (only_publishes || only_gathers) return only_gathers;
  __shared__ bool is_last;
  __syncthreads();
  if (gridDim.x == 1) return true;
  if (threadIdx.x == 0) {
    // Faster than `atomicInc` between two fences.
    u32 finished;
    asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
                 : "=r"(finished)
                 : "l"(finished_blocks), "r"(gridDim.x - 1)
                 : "memory");
    is_last = finished == gridDim.x - 1;
  }
  __syncthreads();
  return is_last;
}

// One thread's part in a reduction. Elements are combined as a `Run`, and runs as a `Total`. `scratch` holds
// a count of finished blocks, then their totals.
template <class Operation, class Run, class Total>
struct Reduction {
  static constexpr int size = Words<Total>::count;

  Run run = Operation::template identity<Run>();
  Total total = Operation::template identity<Total>();

  template <class Result>
  HG_INLINE void take_one(Result result) {
    run = Operation::combine(run, promote<Run>(result));
  }

  template <int Lanes, class Element, class... T>
  HG_INLINE void take(const Element& element, i64 first, Pack<T, Lanes>... packs) {
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) take_one(element(first + lane, packs.at[lane]...));
  }

  HG_INLINE void end_run() {
    total = Operation::combine(total, promote<Total>(run));
    run = Operation::template identity<Run>();
  }

  // For all threads of the grid.
  HG_INLINE void publish(volatile u32* scratch) {
    if (only_gathers) return;
    total = combine_block<Operation>(total);
    if (gridDim.x == 1 || threadIdx.x != 0) return;
    const auto words = bit_cast<Words<Total>>(total);
    for (int k = 0; k < size; ++k) scratch[1 + blockIdx.x * size + k] = words.at[k];
  }

  // For all threads of the last block. Thread 0 ends up with the grid's total.
  HG_INLINE void gather(const volatile u32* scratch) {
    if (gridDim.x == 1) return;
    total = Operation::template identity<Total>();
#pragma unroll 2
    for (u32 block = threadIdx.x; block < gridDim.x; block += blockDim.x) {
      Words<Total> words;
      for (int k = 0; k < size; ++k) words.at[k] = scratch[1 + block * size + k];
      total = Operation::combine(total, bit_cast<Total>(words));
    }
    total = combine_block<Operation>(total);
  }
};

// Returns true in the one thread that ends up with the whole grid's total, after every other thread has
// done its reading.
template <class Sums>
HG_INLINE bool combine_grid(Sums& sums, u32* scratch) {
  sums.publish(scratch);
  if (!is_last_block(scratch)) return false;
  sums.gather(scratch);
  return threadIdx.x == 0;
}

// One thread's share: runs of `Lanes` elements, in the same order whether or not they are loaded as packs.
template <int Lanes, bool Packs, class Sums, class Element, class... T>
HG_INLINE void combine_runs(Sums& sums, i64 count, const Element& element, const T*... sources) {
  if (only_gathers) return;
  const i64 stride = thread_count() * Lanes;
  i64 first = thread_number() * Lanes;
  if constexpr (Packs) {
    const i64 packed = are_aligned<Lanes>(sources...) ? count & -Lanes : 0;
#pragma unroll 1
    for (; first < packed; first += stride) {
      sums.template take<Lanes>(element, first, load_pack<Lanes>(sources + first)...);
      sums.end_run();
    }
  }
#pragma unroll 1
  for (; first < count; first += stride) {
    const i64 end = smaller(first + Lanes, count);
#pragma unroll 1
    for (i64 k = first; k < end; ++k) sums.take_one(element(k, sources[k]...));
    sums.end_run();
  }
}

}  // namespace hg
