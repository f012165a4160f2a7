#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "runtime/cpu/ptx/instructions/float_rules.hpp"
#include "runtime/cpu/ptx/instructions/fragments.hpp"
#include "runtime/cpu/ptx/instructions/translate.hpp"

// `mma` and `wmma.mma`. PTX leaves their rounding open; this is an H100's, bit for bit.

namespace hotgraph::ptx {
namespace {

/// D = A B + C. It reaches its handler as `Instruction::immediate`.
struct MatrixProduct {
  MatrixShape shape{};
  Element a{};
  Element b{};
  Element c{};
  Element d{};
  u8 step{};  ///< How many of the `k` products the hardware adds at once.
};

/// Where each matrix starts among the staged registers.
constexpr std::size_t staged_a = 0;
constexpr std::size_t staged_b = 8;
constexpr std::size_t staged_c = 16;

bool is_fp8(Element element) { return element == Element::e4m3 || element == Element::e5m2; }
bool is_integer(Element element) { return element >= Element::int4; }

double float_value(u64 bits, Element element) {
  const auto half = [](u64 pattern) { return decode_half(static_cast<u16>(pattern), Type::f16, false); };
  switch (element) {
    case Element::f16:
      return half(bits);
    case Element::e5m2:
      return half(bits << 8);
    case Element::e4m3:
      return (bits & 0x7F) == 0x7F ? NAN : 256 * half((bits & 0x80) << 8 | (bits & 0x7F) << 7);
    case Element::bf16:
      return std::bit_cast<float>(static_cast<u32>(bits << 16));
    case Element::tf32:
      return std::bit_cast<float>(static_cast<u32>(bits) & ~0x1FFFU);
    default:
      return std::bit_cast<float>(static_cast<u32>(bits));
  }
}

u64 float_bits(double value, Element element) {
  return element == Element::f16 ? f16_format.encode(value)
                                 : std::bit_cast<u32>(canonical(static_cast<float>(value)));
}

/// A value with its exponent field, which for a denormal is the least normal one. A zero has none.
struct Term {
  double value;
  int exponent;
};

Term term_of(double value, Element element) {
  constexpr int none = -1000;
  const int least = element == Element::f16 || is_fp8(element) ? -14 : -126;
  const int exponent = static_cast<int>(std::bit_cast<u64>(value) >> 52 & 0x7FF) - 1023;
  return {value, value == 0 ? none : std::clamp(exponent, least, 127)};
}

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<u64>(exponent + 1023) << 52); }

/// Rounds towards zero, but still overflows to infinity.
double truncate_to_f32(double value) {
  if (!(std::abs(value) < 0x1p128)) return value * INFINITY;
  const auto nearest = static_cast<float>(value);
  return std::abs(nearest) > std::abs(value) ? std::bit_cast<float>(std::bit_cast<u32>(nearest) - 1)
                                             : nearest;
}

/// One step of a tensor core. The products are exact. They and `sum` are aligned to the largest exponent,
/// cut off 25 bits below it, and added exactly. The total is rounded once.
double add_products(const Term* a, const Term* b, unsigned count, double sum, Element sum_type) {
  constexpr int kept_bits = 25;
  int top = std::max(term_of(sum, sum_type).exponent, sum_type == Element::f16 ? -21 : -133);
  for (unsigned i = 0; i < count; ++i) top = std::max(top, a[i].exponent + b[i].exponent);
  const double scale = power_of_two(kept_bits - top);
  double total = 0.0 + std::trunc(sum * scale);
  for (unsigned i = 0; i < count; ++i) total += std::trunc(a[i].value * b[i].value * scale);
  total /= scale;
  return 0.0 + (sum_type == Element::f16 ? float_value(f16_format.encode(total), sum_type)
                                         : truncate_to_f32(total));
}

using Terms = std::array<Term, 512>;

/// fp8 goes through the `f16` unit in two steps: the low halves of the registers, then the high halves.
Terms terms_of(const Matrix& matrix, Element element, unsigned rows, unsigned k) {
  Terms terms;
  for (unsigned row = 0; row < rows; ++row) {
    for (unsigned i = 0; i < k; ++i) {
      const unsigned turn = is_fp8(element) ? i % 4 / 2 * (k / 2) + i / 4 * 2 + i % 2 : i;
      terms[row * k + turn] = term_of(float_value(matrix[row * k + i], element), element);
    }
  }
  return terms;
}

void multiply_floats(MatrixProduct product, const Matrix& a, const Matrix& b, Matrix& c) {
  const auto [m, n, k] = product.shape;
  const Terms rows = terms_of(a, product.a, m, k);
  const Terms columns = terms_of(b, product.b, n, k);
  const Element sum_type = product.c == product.d ? product.c : Element::f32;
  for (unsigned at = 0; at < unsigned{m} * n; ++at) {
    const double addend = float_value(c[at], product.c);
    // With fp8, C is added last, by an ordinary addition.
    double sum = is_fp8(product.a) ? 0 : addend;
    for (unsigned i = 0; i < k; i += product.step)
      sum = add_products(&rows[at / n * k + i], &columns[at % n * k + i], product.step, sum, sum_type);
    c[at] = float_bits(is_fp8(product.a) ? sum + addend : sum, product.d);
  }
}

void multiply_doubles(MatrixShape shape, const Matrix& a, const Matrix& b, Matrix& c) {
  const auto [m, n, k] = shape;
  for (unsigned at = 0; at < unsigned{m} * n; ++at) {
    auto sum = std::bit_cast<double>(c[at]);
    for (unsigned i = 0; i < k; ++i)
      sum = std::fma(std::bit_cast<double>(a[at / n * k + i]), std::bit_cast<double>(b[at % n * k + i]), sum);
    c[at] = std::bit_cast<u64>(sum);
  }
}

void multiply_integers(MatrixProduct product, bool saturate, const Matrix& a, const Matrix& b, Matrix& c) {
  const auto sign_of = [](Element element) -> s64 {
    return element == Element::uint4 || element == Element::uint8 ? 0 : s64{1} << (bits_of(element) - 1);
  };
  const auto extend = [](u64 bits, s64 sign) { return (static_cast<s64>(bits) ^ sign) - sign; };
  const s64 a_sign = sign_of(product.a);
  const s64 b_sign = sign_of(product.b);
  const auto [m, n, k] = product.shape;
  for (unsigned at = 0; at < unsigned{m} * n; ++at) {
    s64 sum = static_cast<s32>(c[at]);
    for (unsigned i = 0; i < k; ++i)
      sum += extend(a[at / n * k + i], a_sign) * extend(b[at % n * k + i], b_sign);
    if (saturate)
      sum = std::clamp<s64>(sum, std::numeric_limits<s32>::min(), std::numeric_limits<s32>::max());
    c[at] = static_cast<u32>(sum);
  }
}

void multiply_fragments(Warp& warp, const Instruction& instruction, Mask lanes) {
  require_whole_warp(lanes);
  const auto product = std::bit_cast<MatrixProduct>(instruction.immediate);
  const Matrix a = Layout::of_a(product.shape, product.a).gather(warp.exchange(), staged_a);
  const Matrix b = Layout::of_b(product.shape, product.b).gather(warp.exchange(), staged_b);
  Matrix c = Layout::of_c(product.shape, product.c).gather(warp.exchange(), staged_c);
  if (is_integer(product.a)) {
    multiply_integers(product, instruction.modes.finite, a, b, c);
  } else if (product.a == Element::f64) {
    multiply_doubles(product.shape, a, b, c);
  } else {
    multiply_floats(product, a, b, c);
  }
  Layout::of_c(product.shape, product.d).scatter(c, warp.exchange());
}

void require_matching_types(MatrixProduct product) {
  const auto can_sum = [a = product.a](Element sum) {
    if (is_integer(a)) return sum == Element::int32;
    if (a == Element::f64) return sum == Element::f64;
    return sum == Element::f32 || (sum == Element::f16 && (a == Element::f16 || is_fp8(a)));
  };
  const auto is_alike = [a = product.a](Element b) {
    if (is_integer(a)) return is_integer(b) && bits_of(a) == bits_of(b) && a != Element::int32;
    return is_fp8(a) ? is_fp8(b) : a == b && a != Element::f32;
  };
  if (!is_alike(product.b) || !can_sum(product.c) || !can_sum(product.d))
    throw PtxError{"its types are not supported together"};
}

/// The operands are D, A, B and C.
void emit_product(Decoder& d, MatrixProduct product) {
  d.take_one({"sync"});
  d.take_one({"aligned"});
  require_matching_types(product);
  if (is_integer(product.a)) d.modes().finite = d.take("satfinite");
  if (product.a == Element::f64) d.take("rn");
  const bool swapped = is_transposed(product.shape);
  if (swapped) std::swap(product.a, product.b);
  product.shape = as_computed(product.shape);

  const auto stage_factor = [&](std::size_t operand, Layout layout, std::size_t first) {
    const unsigned registers = d.is("wmma") ? wmma_registers(layout) : layout.registers();
    stage(d, fragment_operand(d, operand, registers), layout.element, first);
  };
  stage_factor(swapped ? 2 : 1, Layout::of_a(product.shape, product.a), staged_a);
  stage_factor(swapped ? 1 : 2, Layout::of_b(product.shape, product.b), staged_b);
  stage(d, fragment_operand(d, 3, Layout::of_c(product.shape, product.c).registers()), product.c, staged_c);
  Instruction& instruction = d.emit(await_warp, {}, {});
  instruction.then = fastest<multiply_fragments>();
  instruction.immediate = std::bit_cast<u64>(product);
  const unsigned results = Layout::of_c(product.shape, product.d).registers();
  unstage(d, fragment_operand(d, 0, results), product.d, results);
}

bool has_mma_shape(MatrixShape shape, Element element) {
  const unsigned row_bits = shape.k * bits_of(element);
  if (shape.n != 8 || shape.m > 16) return false;
  if (element == Element::f64) return shape.k <= (shape.m == 8 ? 4 : 16);
  return shape.m == 8 ? is_integer(element) && row_bits == 128 : row_bits == 128 || row_bits == 256;
}

void decode_mma(Decoder& d) {
  if (d.take_any({"sp", "sp::ordered_metadata"})) throw PtxError{"sparse matrices are not supported"};
  MatrixProduct product{.shape = take_shape(d)};
  for (Element* const element : {&product.d, &product.a, &product.b, &product.c}) *element = take_element(d);
  if (!has_mma_shape(product.shape, product.a)) throw PtxError{"its shape is not supported for its type"};
  if (d.take_next({"row", "col"}) != 0 || !d.take("col"))
    throw PtxError{"it is supported only with .row.col"};
  product.step = static_cast<u8>(is_fp8(product.a) ? product.shape.k / 2 : product.shape.k);
  emit_product(d, product);
}

void decode_wmma(Decoder& d) {
  if (!d.take("mma")) return decode_wmma_access(d);
  // A fragment's layout is the same whether it was loaded by rows or by columns.
  d.take_one({"row", "col"});
  d.take_one({"row", "col"});
  MatrixProduct product{.shape = take_shape(d), .a = Element::f16, .b = Element::f16, .d = take_element(d)};
  product.c = take_element(d);
  // With `f16` factors, only the types of D and C are written.
  if (d.next_type()) {
    product.a = product.c;
    product.b = take_element(d);
    product.c = take_element(d);
  }
  require_wmma_shape(product.shape, product.a);
  product.step = product.a == Element::tf32 ? 4 : product.shape.k;
  emit_product(d, product);
}

constexpr auto matrix_product_table = std::to_array<Opcode>({
    {"mma", untyped, decode_mma},
    {"wmma", untyped, decode_wmma},
});

}  // namespace

std::span<const Opcode> matrix_product_opcodes() { return matrix_product_table; }

}  // namespace hotgraph::ptx
