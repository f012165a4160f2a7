// What a fused kernel over rows needs. One team holds a row in its registers.

namespace hg {

// A thread's part of a row.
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

// Divides by a number that is the same all along a row, in half the instructions. With its reciprocal rounded
// correctly, one step of correction rounds the quotient correctly too, unless something overflows or
// underflows on the way (Brisebarre, Muller and Raina, 2004). If that is possible, the caller must start again.
struct Divider {
  bool uses_reciprocal = false;
  bool is_in_range = true;

  HG_INLINE f32 operator()(f32 a, f32 b) {
    if (!uses_reciprocal) return divide(a, b);
    is_in_range &= (fabsf(b) >= 0x1p-40f) & (fabsf(b) <= 0x1p40f) & (fabsf(a) >= 0x1p-80f) & (fabsf(a) <= 0x1p80f);
    const f32 reciprocal = divide(1.0f, b);
    const f32 estimate = multiply(a, reciprocal);
    return __fmaf_rn(__fmaf_rn(-b, estimate, a), reciprocal, estimate);
  }
};

// A `Dense` row is made of whole, aligned runs, and most threads have all of theirs. Those beyond the end are
// then computed from zeros and dropped, which costs less than the branches would. A statement that is
// `Careful` computes nothing beyond the end, where it could fault.
template <bool Dense>
struct HeldRow {
  i64 number;
  i64 first;  // The flat index of the row's first element.
  u32 team;
  int gap;
  int column;  // The first of this thread.
  bool exists;
  int left;  // The elements from that column on. A team beyond the last row has none.

  HG_INLINE HeldRow(i64 rows, i64 length, i64 team_bits)
      : number(row_of(team_bits, blockIdx.x)),
        first(number * length),
        team(team_of(team_bits)),
        gap(Dense ? 1 : gap_in_row(length, team)),
        column(member_of(team_bits) * (gap == 1 ? row_lanes : 1)),
        exists(number < rows),
        left(exists ? int(length) - column : 0) {}

  HG_INLINE int start(int run) const { return run * team * row_lanes; }
  HG_INLINE bool has(int run) const { return start(run) < left; }
  HG_INLINE int reach(int run) const { return Dense ? row_lanes : left - start(run); }
  HG_INLINE bool leads() const { return exists && column == 0; }

  template <class T>
  HG_INLINE Held<T> load(const T* row, bool is_stored) const {
    Held<T> held{};
#pragma unroll
    for (int k = 0; k < held_runs; ++k) {
      const T* address = row + column + start(k);
      if constexpr (Dense) {
        // As words, or the compiler would choose between each narrow element and 0.
        Pack<u32, sizeof(Run<T>) / 4> words{};
        if (is_stored && has(k)) words = *reinterpret_cast<const decltype(words)*>(address);
        for (u32& word : words.at) asm("" : "+r"(word));
        held.runs[k] = bit_cast<Run<T>>(words);
      } else if (is_stored && has(k)) {
        held.runs[k] = load_run(address, reach(k), gap);
      }
    }
    return held;
  }

  template <class T>
  HG_INLINE void store(T* row, const Held<T>& held) const {
    // A run of more than 16 bytes takes several stores. If the assembler moves them apart, each writes half of
    // a sector, which costs a quarter of the bandwidth.
    if (Dense && sizeof(Run<T>) > 16) __syncwarp();
#pragma unroll
    for (int k = 0; k < held_runs; ++k) {
      T* address = row + column + start(k);
      if (Dense && has(k)) *reinterpret_cast<Run<T>*>(address) = held.runs[k];
      if (!Dense && has(k)) store_run(address, reach(k), gap, held.runs[k]);
    }
  }

  template <class T, bool Careful, class Element, class... Sources>
  HG_INLINE Held<T> map(Divider& divider, const Element& element, const Sources&... sources) const {
    Held<T> held{};
#pragma unroll
    for (int k = 0; k < held_runs; ++k) {
      if ((Careful || !Dense) && !has(k)) continue;
      divider = {Dense && !Careful};
      map_run<Careful>(held.runs[k], k, element, run_of(sources, k)...);
      divider.uses_reciprocal = false;
      if (!divider.is_in_range && has(k)) map_run<Careful>(held.runs[k], k, element, run_of(sources, k)...);
    }
    return held;
  }

  template <bool Careful, class T, class Element, class... Source>
  HG_INLINE void map_run(Run<T>& run, int k, const Element& element, Run<Source>... sources) const {
#pragma unroll
    for (int lane = 0; lane < row_lanes; ++lane) {
      if (Careful && lane * gap >= reach(k)) continue;
      run.at[lane] = element(first + column + start(k) + lane * gap, sources.at[lane]...);
      forget(run.at[lane]);
    }
  }

  // In the order of `combine_row`.
  template <int Tag, bool Careful, class Sums, class Element, class... Sources>
  HG_INLINE void combine(Sums& sums, const Element& element, const Sources&... sources) const {
#pragma unroll
    for (int k = 0; k < held_runs; ++k) {
      if ((Careful || !Dense) && !has(k)) continue;
      const auto before = sums.total;
      take_run(sums, element, first + column + start(k), reach(k), gap, run_of(sources, k)...);
      if (!has(k)) sums.total = before;
    }
    combine_team<Tag>(sums, team);
  }
};

}  // namespace hg
