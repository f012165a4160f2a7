// The types of generated kernels, and the conversions between them.

namespace hg {

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

struct f8e4m3 {
  u8 bits;
};
struct f8e5m2 {
  u8 bits;
};
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};

template <class Real>
struct Complex {
  Real re;
  Real im;
};
using c64 = Complex<f32>;
using c128 = Complex<f64>;

template <class A, class B>
constexpr bool same = false;
template <class A>
constexpr bool same<A, A> = true;

template <class T>
constexpr bool is_real = same<T, f32> || same<T, f64>;
template <class T>
constexpr bool is_signed = T(-1) < T(1);
template <class T>
constexpr T highest = T(~0ull >> (64 - 8 * sizeof(T) + is_signed<T>));
template <class T>
constexpr T lowest = T(~highest<T>);

template <class To, class From>
HG_INLINE To bit_cast(const From& from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T>
HG_INLINE bool is_nan(T x) {
  return x != x;
}

HG_INLINE f32 widen(f16 x) {
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}
HG_INLINE f32 widen(bf16 x) { return __uint_as_float(u32(x.bits) << 16); }
HG_INLINE f32 widen(f8e5m2 x) { return widen(f16{u16(x.bits << 8)}); }
// As an f16, whose exponent's bias is 8 more.
HG_INLINE f32 widen(f8e4m3 x) {
  const u32 size = x.bits & 0x7F;
  return __fmul_rn(widen(f16{u16(size == 0x7F ? 0x7FFF : (x.bits & 0x80) << 8 | size << 7)}), 256);
}

template <class T>
HG_INLINE f16 to_f16(T x) {
  f16 half;
  if constexpr (same<T, f64>) {
    asm("cvt.rn.f16.f64 %0, %1;" : "=h"(half.bits) : "d"(x));
  } else {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(f32(x)));
  }
  return half;
}

HG_INLINE f32 toward_zero(f32 x) { return x; }
HG_INLINE f32 toward_zero(f64 x) { return __double2float_rz(x); }
HG_INLINE f32 toward_zero(i64 x) { return __ll2float_rz(x); }
HG_INLINE f32 toward_zero(u64 x) { return __ull2float_rz(x); }

// The bits of an f32 whose lowest one remembers what the step to f32 dropped, so that a narrower type is
// rounded only once.
template <class T>
HG_INLINE u32 sticky_bits(T x) {
  const f32 near = toward_zero(x);
  return __float_as_uint(near) | u32(T(near) != x);
}

// Rounds to nearest, ties to even.
HG_INLINE u32 drop_bits(u32 bits, int count) {
  return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

template <class T>
HG_INLINE bf16 to_bf16(T x) {
#if __CUDA_ARCH__ >= 800
  if constexpr (same<T, f32>) {
    bf16 half;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
    return half;
  } else
#endif
    return {u16(is_nan(x) ? 0x7FFF : drop_bits(sticky_bits(x), 16))};
}

// The least normal number is 2^-`Least`. What is too large gets the bits `Top`.
template <int FractionBits, int Least, u32 Top, class T>
HG_INLINE u8 to_float8(T x) {
  if (is_nan(x)) return 0x7F;
  const u32 bits = sticky_bits(x);
  const u32 size = bits & 0x7FFFFFFF;
  const u32 code = size < (127u - Least) << 23
                       ? u32(rintf(__fmul_rn(__uint_as_float(size), 1 << (Least + FractionBits))))
                       : drop_bits(size, 23 - FractionBits) - ((126 - Least) << FractionBits);
  return (bits >> 24 & 0x80) | (code < Top ? code : Top);
}

template <class To, class From>
HG_INLINE To saturate(From x) {
  if constexpr (is_real<From>) {
    // The instructions saturate, but not all of them turn a NaN into 0.
    if (is_nan(x)) return 0;
    if constexpr (same<To, u64>) {
      return same<From, f32> ? __float2ull_rz(x) : __double2ull_rz(x);
    } else if constexpr (same<To, i64> || same<To, u32>) {
      return saturate<To>(same<From, f32> ? __float2ll_rz(x) : __double2ll_rz(x));
    } else {
      return saturate<To>(same<From, f32> ? __float2int_rz(x) : __double2int_rz(x));
    }
  } else {
    if constexpr (is_signed<From>) {
      if (x < 0) return x < i64(lowest<To>) ? lowest<To> : To(x);
    }
    return u64(x) > u64(highest<To>) ? highest<To> : To(x);
  }
}

// Floats round to nearest. Integers truncate and saturate, and so does f8e4m3, which has no infinity.
template <class To, class From>
HG_INLINE To convert(From x) {
  if constexpr (same<To, From>) {
    return x;
  } else if constexpr (same<From, bool>) {
    return convert<To>(i64(x));
  } else if constexpr (same<From, f16> || same<From, bf16> || same<From, f8e4m3> || same<From, f8e5m2>) {
    return convert<To>(widen(x));
  } else if constexpr (same<To, f8e4m3>) {
    return {to_float8<3, 6, 0x7E>(x)};
  } else if constexpr (same<To, f8e5m2>) {
    return {to_float8<2, 14, 0x7C>(x)};
  } else if constexpr (same<To, f16>) {
    return to_f16(x);
  } else if constexpr (same<To, bf16>) {
    return to_bf16(x);
  } else if constexpr (same<To, c64> || same<To, c128>) {
    using Real = decltype(To::re);
    if constexpr (same<From, c64> || same<From, c128>) {
      return {Real(x.re), Real(x.im)};
    } else {
      return {Real(x), 0};
    }
  } else if constexpr (is_real<To>) {
    return To(x);
  } else {
    return saturate<To>(x);
  }
}

}  // namespace hg
