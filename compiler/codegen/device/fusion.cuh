// What a kernel of several statements needs. Bit `k` of `on` says whether statement `k` runs.

namespace hg {

// The two ways in which a thread moves elements. One that is not wanted may have no address.
template <int Lanes>
struct InPacks {
  static constexpr int lanes = Lanes;

  template <class T>
  static HG_INLINE Pack<T, Lanes> load(const T* address, bool wanted) {
    Pack<T, Lanes> pack{};
    if (wanted) pack = load_pack<Lanes>(address);
    return pack;
  }
  template <class T>
  static HG_INLINE void store(T* address, Pack<T, Lanes> pack) {
    *reinterpret_cast<Pack<T, Lanes>*>(address) = pack;
  }
};

struct Singly {
  static constexpr int lanes = 1;

  template <class T>
  static HG_INLINE Pack<T, 1> load(const T* address, bool wanted) {
    Pack<T, 1> pack{};
    if (wanted) pack.at[0] = *address;
    return pack;
  }
  template <class T>
  static HG_INLINE void store(T* address, Pack<T, 1> pack) {
    *address = pack.at[0];
  }
};

// Whether a statement that runs reads an array before any writes it.
HG_INLINE bool reads_first(u32 on, u32 readers, u32 writers) {
  const u32 users = on & (readers | writers);
  return (users & -users & readers) != 0;
}

// Makes the compiler forget how a value came about, as memory would, so that it folds nothing into the next
// statement.
template <class T>
HG_INLINE void forget(T& x) {
  if constexpr (same<T, f32>) {
    asm("" : "+f"(x));
  } else if constexpr (same<T, f64>) {
    asm("" : "+d"(x));
  } else if constexpr (same<T, c64> || same<T, c128>) {
    forget(x.re);
    forget(x.im);
  }
}

template <class Way, class T, class Element, class... Packs>
HG_INLINE void assign(Pack<T, Way::lanes>& target, const Element& element, i64 first, Packs... sources) {
  target = compute_pack<T, Way::lanes>(element, first, sources...);
#pragma unroll
  for (T& value : target.at) forget(value);
}

// Gives a thread the elements that `combine_runs` would, in the same runs. Without `InRuns`, the elements
// beyond the packs are spread over the threads as `map` does.
template <int Lanes, bool InRuns, class Visit, class EndRun>
HG_INLINE void for_each_run(i64 count, bool aligned, const Visit& visit, const EndRun& end_run) {
  if (only_gathers) return;
  const i64 stride = thread_count() * Lanes;
  const i64 packed = aligned ? count & -Lanes : 0;
  i64 first = thread_number() * Lanes;
#pragma unroll 1
  for (; first < packed; first += stride) {
    visit(first, InPacks<Lanes>{});
    end_run();
  }
  if constexpr (InRuns) {
#pragma unroll 1
    for (; first < count; first += stride) {
      const i64 end = smaller(first + Lanes, count);
#pragma unroll 1
      for (i64 k = first; k < end; ++k) visit(k, Singly{});
      end_run();
    }
  } else {
#pragma unroll 1
    for (i64 k = packed + thread_number(); k < count; k += thread_count()) visit(k, Singly{});
  }
}

struct FusionState {
  u32 finished_blocks;
  Fault held[32];  // By statement; only theirs are there.
};

// Reports what threads have left in `held`, and clears it.
HG_INLINE void pass_on(Fault* held, Fault* record, i64 ticket) {
  volatile Fault* fault = held;
  const Failure failure{fault->code, fault->term, fault->value};
  if (failure.code == 0) return;
  fault->code = 0;
  failure.report(record, ticket);
}

}  // namespace hg
