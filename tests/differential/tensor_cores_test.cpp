#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "tests/differential/suite.hpp"

// A kernel for each form of the tensor-core instructions. Every register of every lane is compared, so the
// layouts must be the GPU's too.

namespace hotgraph::differential {
namespace {

struct Format {
  unsigned bits{};
  unsigned fraction_bits{};  ///< 0 for an integer.
};

Format format_of(const std::string& type) {
  return std::map<std::string, Format>{{"f16", {16, 10}}, {"bf16", {16, 7}}, {"tf32", {32, 23}},
                                       {"f32", {32, 23}}, {"f64", {64, 52}}, {"e4m3", {8, 3}},
                                       {"e5m2", {8, 2}},  {"s4", {4}},       {"u4", {4}},
                                       {"s8", {8}},       {"u8", {8}},       {"s32", {32}}}
      .at(type);
}

/// What the operands of one warp are like. Edge values in every place would make every sum a NaN.
enum class Mix : std::uint8_t {
  close,
  spread,
  any,
  denormal,
  underflow,
  overflow,
  special,
  sparse,
  cancelling,
  count
};
constexpr auto warps = static_cast<unsigned>(Mix::count);

std::uint64_t draw(Format format, Mix mix, bool is_sum, std::mt19937_64& random) {
  if (format.fraction_bits == 0) {
    const bool near_limit = format.bits == 32 && mix >= Mix::underflow;
    return near_limit ? 0x7FFFFF00 + random() % 0x200 : random() >> (64 - format.bits);
  }
  const int top = (1 << (format.bits - 1 - format.fraction_bits)) - 1;
  const int bias = top / 2;
  const auto around = [&](int middle, int reach) {
    return std::clamp(middle - reach + static_cast<int>(random() % (2 * reach + 1)), 0, top - 1);
  };
  int exponent = around(bias, mix == Mix::any ? bias : mix == Mix::spread ? 6 : 1);
  std::uint64_t fraction = random() >> (64 - format.fraction_bits);
  if (mix == Mix::denormal) exponent = around(0, 2);
  if (mix == Mix::underflow) exponent = around(is_sum ? 0 : bias / 2 - 5, 5);
  if (mix == Mix::overflow) exponent = around(is_sum ? top - 2 : bias + bias / 2, 1);
  if (mix == Mix::special && random() % (is_sum ? 4 : 50) == 0) exponent = top;
  if (mix == Mix::sparse && random() % 5 != 0) exponent = 0;
  if (mix >= Mix::special && (exponent == 0 || (exponent == top && random() % 3 != 0))) fraction = 0;
  if (mix == Mix::cancelling) fraction &= std::uint64_t{1} << (format.fraction_bits - 1);
  return random() % 2 << (format.bits - 1) | std::uint64_t(exponent) << format.fraction_bits | fraction;
}

struct Fragment {
  std::string type;
  unsigned registers{};
};

Fragment fragment(const std::string& type, unsigned elements) {
  return {type, elements * format_of(type).bits / 32 / (type == "f64" ? 64 : 32)};
}

/// `wmma` names eight registers for any A or B of `f16`.
Fragment wmma_factor(const std::string& type, unsigned elements) {
  return type == "f16" ? Fragment{type, 8} : fragment(type, elements);
}

struct Size {
  unsigned m, n, k;

  [[nodiscard]] std::string name() const { return fmt::format("m{}n{}k{}", m, n, k); }
};

// `tile` is random shared memory of 6 KiB. `row` is another 16 bytes of it for each lane.
constexpr std::string_view matrix_kernel_start = R"(
.visible .entry {}(.param .u64 input, .param .u64 output) {{
  .shared .align 128 .b8 tile[6144];
  .reg .pred more; .reg .b32 lane, id, t, at, row, r<32>; .reg .b64 in, out, x, generic, w<32>;
  ld.param.u64 in, [input]; ld.param.u64 out, [output];
  mov.u32 lane, %tid.x; mov.u32 t, %ctaid.x; mad.lo.u32 id, t, 32, lane;
  mov.u32 row, tile; mad.lo.u32 at, lane, 8, row; mad.wide.u32 x, lane, 8, in; add.u32 t, row, 6144;
fill:
  ld.global.b64 w0, [x]; st.shared.b64 [at], w0; add.u64 x, x, 256; add.u32 at, at, 256;
  setp.lt.u32 more, at, t; @more bra fill;
  bar.sync 0;
  cvta.shared.u64 generic, tile; mul.lo.u32 t, lane, 7; and.b32 t, t, 31; mad.lo.u32 row, t, 48, row;
  mad.wide.u32 out, id, 8, out;
)";
constexpr unsigned tile_words = 6144 / 8;

class TensorSuite {
 public:
  TensorSuite() {
    suite_.input.resize(tile_words);
    std::ranges::generate(suite_.input, std::mt19937_64{});
  }

  /// `form` has a `{}` for its result, then one for each source. With no result, `tile` is compared.
  void add(const std::string& form, const std::optional<Fragment>& result,
           const std::vector<Fragment>& sources = {}) {
    const unsigned blocks = sources.size() == 3 ? warps : 1;
    const unsigned threads = 32 * blocks;
    const std::string kernel = fmt::format("form{}", suite_.trials.size());
    ptx_ += fmt::format(matrix_kernel_start, kernel);
    std::mt19937_64 random{hash_of(form)};
    std::string statement = form;
    unsigned used = 0;
    const auto name_registers = [&](const Fragment& part) {
      std::string list;
      for (unsigned i = 0; i < part.registers; ++i)
        list += fmt::format("{}{}{}", i == 0 ? "" : ", ", part.type == "f64" ? 'w' : 'r', used++);
      const bool is_bare = form.starts_with("movmatrix");
      statement.replace(statement.find("{}"), 2, is_bare ? list : "{" + list + "}");
    };
    if (result) name_registers(*result);
    for (const Fragment& source : sources) {
      for (unsigned i = 0; i < source.registers; ++i)
        load(source.type, used + i, blocks, sources.size() == 3 && &source == &sources.back(), random);
      name_registers(source);
    }
    ptx_ += statement + "; bar.sync 0;\n";
    const unsigned rows = result ? result->registers : tile_words / 32;
    for (unsigned i = 0; i < rows; ++i) {
      if (!result) ptx_ += fmt::format("mad.wide.u32 x, lane, 8, generic; ld.b64 w0, [x+{}]; ", 256 * i);
      const bool is_wide = !result || result->type == "f64";
      ptx_ += fmt::format("st.global.b{} [out+{}], {}{};\n", is_wide ? 64 : 32, 8 * threads * i,
                          is_wide ? 'w' : 'r', result ? i : 0);
    }
    ptx_ += "}\n";
    const Tolerance bits{result && result->type == "f64" ? ptx::Type::f64 : ptx::Type::b64};
    suite_.trials.push_back(
        {.kernel = kernel,
         .grid = {blocks},
         .block = {32},
         .cases = {{fmt::format("{:x}", hash_of(form) >> 24), form, rows * threads, bits}}});
  }

  void add_mma(Size size, const std::string& sum, const std::string& a, const std::string& b,
               const std::string& option = "") {
    const Fragment c = fragment(sum, size.m * size.n);
    add(fmt::format("mma.sync.aligned.{}.row.col{}.{}.{}.{}.{} {{}}, {{}}, {{}}, {{}}", size.name(), option,
                    sum, a, b, sum),
        c, {fragment(a, size.m * size.k), fragment(b, size.n * size.k), c});
  }

  void add_wmma(Size size, const std::string& d, const std::string& factor, const std::string& c,
                const std::string& option = "") {
    const std::string factors = factor == "f16" ? "" : fmt::format(".{0}.{0}", factor);
    for (const char* orders : {"row.col", "col.row"}) {
      add(fmt::format("wmma.mma.sync.aligned.{}.{}.{}{}.{}{} {{}}, {{}}, {{}}, {{}}", orders, size.name(), d,
                      factors, c, option),
          fragment(d, size.m * size.n),
          {wmma_factor(factor, size.m * size.k), wmma_factor(factor, size.n * size.k),
           fragment(c, size.m * size.n)});
    }
  }

  /// Each matrix by rows and by columns, from each kind of address, with a stride and without.
  void add_wmma_accesses(Size size, const std::vector<std::string>& factors,
                         const std::vector<std::string>& sums) {
    for (const char* order : {"row", "col"}) {
      const auto opcode = [&](const char* what) {
        return fmt::format("wmma.{}.sync.aligned.{}.{}", what, order, size.name());
      };
      for (const std::string& type : factors) {
        add(fmt::format("{}.global.{} {{}}, [in+64], 32", opcode("load.a"), type),
            wmma_factor(type, size.m * size.k));
        add(fmt::format("{}.shared.{} {{}}, [tile]", opcode("load.b"), type),
            wmma_factor(type, size.n * size.k));
      }
      for (const std::string& type : sums) {
        const Fragment c = fragment(type, size.m * size.n);
        add(fmt::format("{}.{} {{}}, [generic]", opcode("load.c"), type), c);
        add(fmt::format("{}.shared.{} [tile+32], {{}}, 40", opcode("store.d"), type), {}, {c});
      }
    }
  }

  [[nodiscard]] Suite finish() {
    suite_.ptx = {runtime::Image::Format::ptx, "tensor_cores.ptx",
                  ".version 8.7 .target sm_90 .address_size 64" + ptx_};
    return suite_;
  }

 private:
  void load(const std::string& type, unsigned index, unsigned blocks, bool is_sum, std::mt19937_64& random) {
    const Format format = format_of(type);
    ptx_ +=
        fmt::format("mad.wide.u32 x, id, 8, in; ld.global.b{} {}{}, [x+{}];\n", std::max(format.bits, 32U),
                    type == "f64" ? 'w' : 'r', index, 8 * suite_.input.size());
    for (unsigned thread = 0; thread < 32 * blocks; ++thread) {
      std::uint64_t& word = suite_.input.emplace_back();
      for (unsigned shift = 0; shift < 32; shift += format.bits)
        word |= draw(format, static_cast<Mix>(thread / 32), is_sum, random) << shift;
    }
  }

  Suite suite_{.name = "tensor_cores", .architecture = 90};
  std::string ptx_;
};

void add_mma_forms(TensorSuite& suite) {
  for (const unsigned k : {8, 16}) {
    suite.add_mma({16, 8, k}, "f16", "f16", "f16");
    suite.add_mma({16, 8, k}, "f32", "f16", "f16");
    suite.add_mma({16, 8, k}, "f32", "bf16", "bf16");
    suite.add_mma({16, 8, k / 2}, "f32", "tf32", "tf32");
    for (const char* sum : {"f16", "f32"}) {
      suite.add_mma({16, 8, 2 * k}, sum, "e4m3", "e5m2");
      suite.add_mma({16, 8, 2 * k}, sum, "e5m2", "e4m3");
    }
  }
  for (const Size size : {Size{8, 8, 4}, {16, 8, 4}, {16, 8, 8}, {16, 8, 16}})
    suite.add_mma(size, "f64", "f64", "f64");
  for (const Size size : {Size{8, 8, 16}, {16, 8, 16}, {16, 8, 32}}) {
    suite.add_mma(size, "s32", "s8", "u8");
    suite.add_mma(size, "s32", "u8", "s8", ".satfinite");
    suite.add_mma({size.m, size.n, 2 * size.k}, "s32", "s4", "u4");
    suite.add_mma({size.m, size.n, 2 * size.k}, "s32", "u4", "s4", ".satfinite");
  }
}

void add_wmma_forms(TensorSuite& suite) {
  for (const Size size : {Size{16, 16, 16}, {32, 8, 16}, {8, 32, 16}}) {
    suite.add_wmma_accesses(size, {"f16", "bf16", "s8", "u8"}, {"f16", "f32", "s32"});
    for (const char* d : {"f16", "f32"}) {
      for (const char* c : {"f16", "f32"}) suite.add_wmma(size, d, "f16", c);
    }
    suite.add_wmma(size, "f32", "bf16", "f32");
    suite.add_wmma(size, "s32", "u8", "s32");
    suite.add_wmma(size, "s32", "s8", "s32", ".satfinite");
  }
  suite.add_wmma_accesses({16, 16, 8}, {"tf32"}, {"f32"});
  suite.add_wmma({16, 16, 8}, "f32", "tf32", "f32");
  suite.add_wmma_accesses({8, 8, 4}, {"f64"}, {"f64"});
  suite.add_wmma({8, 8, 4}, "f64", "f64", "f64");
}

void add_movement_forms(TensorSuite& suite) {
  for (const unsigned count : {1, 2, 4}) {
    for (const char* order : {"", ".trans"}) {
      const std::string modifiers = fmt::format("sync.aligned.m8n8.x{}{}.shared.b16", count, order);
      suite.add("ldmatrix." + modifiers + " {}, [row+16]", Fragment{"s32", count});
      suite.add("stmatrix." + modifiers + " [row], {}", {}, {{"s32", count}});
    }
  }
  suite.add("mad.wide.u32 x, lane, 32, generic; ldmatrix.sync.aligned.m8n8.x4.b16 {}, [x]",
            Fragment{"s32", 4});
  suite.add("movmatrix.sync.aligned.m8n8.trans.b16 {}, {}", Fragment{"s32", 1}, {{"s32", 1}});
}

TEST(TensorCores, GiveTheResultsOfAGpu) {
  TensorSuite suite;
  add_mma_forms(suite);
  add_wmma_forms(suite);
  add_movement_forms(suite);
  expect_same_as_gpu(suite.finish());
}

}  // namespace
}  // namespace hotgraph::differential
