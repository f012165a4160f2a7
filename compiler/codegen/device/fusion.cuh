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

// A thread's part of a row, for as long as a fused kernel needs it.
template <class T>
struct Held {
  Run<T> runs[held_runs];
};

template <class T>
HG_INLINE Run<T> run_of(const Held<T>& held, int k) {
  return held.runs[k];
}
template <class T>
HG_INLINE Run<T> run_of(T value, int) {
  return repeated(value);
}

// A row of a fused kernel, which one team holds in its registers.
struct HeldRow {
  i64 number;
  i64 first;  // The flat index of the row's first element.
  u32 team;
  int column;  // The first of this thread.
  int left;    // The elements from there on. A team beyond the last row has none.
  bool exists;

  HG_INLINE HeldRow(i64 rows, i64 length, i64 team_bits)
      : number(thread_number() >> u32(team_bits)),
        first(number * length),
        team(1u << u32(team_bits)),
        column((threadIdx.x & (team - 1)) * row_lanes),
        left(number < rows ? int(length) - column : 0),
        exists(number < rows) {}

  HG_INLINE int start(int run) const { return run * team * row_lanes; }
  HG_INLINE bool leads() const { return exists && column == 0; }

  template <class T>
  HG_INLINE Held<T> load(const T* row, bool is_stored) const {
    Held<T> held;
#pragma unroll
    for (int k = 0; k < held_runs; ++k)
      held.runs[k] = load_run(row + column + start(k), is_stored ? left - start(k) : 0);
    return held;
  }

  template <class T>
  HG_INLINE void store(T* row, const Held<T>& held) const {
#pragma unroll
    for (int k = 0; k < held_runs; ++k) store_run(row + column + start(k), left - start(k), held.runs[k]);
  }

  // With `Careful`, nothing is computed beyond the row's end, where it could fault.
  template <class T, bool Careful, class Element, class... Sources>
  HG_INLINE Held<T> map(const Element& element, const Sources&... sources) const {
    Held<T> held{};
#pragma unroll
    for (int k = 0; k < held_runs; ++k) {
      if (left <= start(k)) continue;
#pragma unroll
      for (int lane = 0; lane < row_lanes; ++lane) {
        if (Careful && start(k) + lane >= left) continue;
        held.runs[k].at[lane] = element(first + column + start(k) + lane, run_of(sources, k).at[lane]...);
        forget(held.runs[k].at[lane]);
      }
    }
    return held;
  }

  // In the order of `combine_row`.
  template <class Sums, class Element, class... Sources>
  HG_INLINE void combine(Sums& sums, const Element& element, const Sources&... sources) const {
#pragma unroll
    for (int k = 0; k < held_runs; ++k) {
      if (left > start(k))
        take_run(sums, element, first + column + start(k), left - start(k), run_of(sources, k)...);
    }
    combine_team(sums, team);
  }
};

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
