#include "runtime/cuda/library/helper_kernels.hpp"

#include <fmt/core.h>

#include <array>

#include "runtime/cuda/kernel.hpp"
#include "runtime/cuda/memory_kernels.hpp"
#include "runtime/cuda/module.hpp"

namespace hotgraph::cuda {
namespace {

constexpr const char* scale_parameters = ".param .u64 p_from, .param .f64 p_factor";
constexpr const char* scale_ptx = R"(
    .reg .u64 from, at;
    .reg .f64 wide;
    .reg .{real} factor, value;
    ld.param.u64 from, [p_from];
    ld.param.f64 wide, [p_factor];
    {narrow} factor, wide;
    mad.lo.u64 at, i, {bytes}, from;
    ld.global.{real} value, [at];
    mul.{real} value, value, factor;
    mad.lo.u64 at, i, {bytes}, to;
    st.global.{real} [at], value;
)";

// `i` counts complex numbers in [batch, planes, rows, bins]. Each of bin 0 or `nyquist` is averaged with the
// conjugate of the one at the negated plane and row.
constexpr const char* spectrum_parameters =
    ".param .u64 p_from, .param .f64 p_factor, .param .u64 p_planes, .param .u64 p_rows, "
    ".param .u64 p_bins, .param .u64 p_nyquist";
constexpr const char* spectrum_ptx = R"(
    .reg .u64 from, planes, rows, bins, nyquist, plane, row, bin, at;
    .reg .f64 wide;
    .reg .{real} factor, re, im, other;
    ld.param.u64 from, [p_from];
    ld.param.f64 wide, [p_factor];
    ld.param.u64 planes, [p_planes];
    ld.param.u64 rows, [p_rows];
    ld.param.u64 bins, [p_bins];
    ld.param.u64 nyquist, [p_nyquist];
    {narrow} factor, wide;
    mad.lo.u64 at, i, 2 * {bytes}, from;
    ld.global.{real} re, [at];
    ld.global.{real} im, [at + {bytes}];
    rem.u64 bin, i, bins;
    setp.ne.u64 p, bin, 0;
    setp.ne.and.u64 p, bin, nyquist, p;
    @p bra store;
    div.u64 at, i, bins;
    rem.u64 row, at, rows;
    div.u64 at, at, rows;
    rem.u64 plane, at, planes;
    div.u64 at, at, planes;
    sub.u64 plane, planes, plane;
    rem.u64 plane, plane, planes;
    sub.u64 row, rows, row;
    rem.u64 row, row, rows;
    mad.lo.u64 at, at, planes, plane;
    mad.lo.u64 at, at, rows, row;
    mad.lo.u64 at, at, bins, bin;
    mad.lo.u64 at, at, 2 * {bytes}, from;
    ld.global.{real} other, [at];
    add.{real} re, re, other;
    ld.global.{real} other, [at + {bytes}];
    sub.{real} im, im, other;
    mul.{real} factor, factor, 0.5;
  store:
    mul.{real} re, re, factor;
    mul.{real} im, im, factor;
    mad.lo.u64 at, i, 2 * {bytes}, to;
    st.global.{real} [at], re;
    st.global.{real} [at + {bytes}], im;
)";

std::string write_ptx() {
  std::string ptx =
      ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry hotgraph_spare() { ret; }";
  for (const int bytes : {4, 8}) {
    const std::string real = bytes == 4 ? "f32" : "f64";
    const auto body = [&](const char* text) {
      return fmt::format(fmt::runtime(text), fmt::arg("real", real), fmt::arg("bytes", bytes),
                         fmt::arg("narrow", bytes == 4 ? "cvt.rn.f32.f64" : "mov.f64"));
    };
    ptx += loop_kernel("hotgraph_scale_" + real, scale_parameters, body(scale_ptx));
    ptx += loop_kernel("hotgraph_spectrum_" + real, spectrum_parameters, body(spectrum_ptx));
  }
  return ptx;
}

}  // namespace

HelperKernels::HelperKernels(std::shared_ptr<Context> context)
    : context_(std::move(context)),
      module_(load_module(context_, {runtime::Image::Format::ptx, "the libraries' helpers", write_ptx()})),
      nothing_(function("hotgraph_spare")),
      memory_kernels_(context_) {}

CUfunction HelperKernels::function(const char* name) const {
  return dynamic_cast<const Kernel&>(*module_->find_kernel(name, {})).function();
}

void HelperKernels::launch(CUstream stream, const char* name, std::uint64_t threads, void** arguments) const {
  const CUlaunchConfig config{loop_blocks(threads), 1, 1, loop_block_threads, 1, 1, 0, stream};
  context_->check(context_->driver().cuLaunchKernelEx(&config, function(name), arguments, nullptr),
                  "capturing the kernel", name);
}

void HelperKernels::scale(CUstream stream, bool is_double, const void* from, void* to, std::size_t bytes,
                          double factor) const {
  std::uint64_t count = bytes / (is_double ? sizeof(double) : sizeof(float));
  std::array<void*, 4> arguments{&to, &count, &from, &factor};
  launch(stream, is_double ? "hotgraph_scale_f64" : "hotgraph_scale_f32", count, arguments.data());
}

void HelperKernels::scale_spectrum(CUstream stream, const runtime::Fft& fft, void* to, double factor) const {
  Shape lengths = fft.lengths;
  lengths.insert(lengths.begin(), 3 - lengths.size(), 1);
  std::int64_t bins = lengths[2] / 2 + 1;
  std::int64_t nyquist = lengths[2] % 2 == 0 ? bins - 1 : 0;
  std::int64_t count = fft.batch * lengths[0] * lengths[1] * bins;
  void* from = fft.from.address();
  std::array<void*, 8> arguments{&to, &count, &from, &factor, lengths.data(), &lengths[1], &bins, &nyquist};
  launch(stream, fft.is_double ? "hotgraph_spectrum_f64" : "hotgraph_spectrum_f32", count, arguments.data());
}

CUDA_KERNEL_NODE_PARAMS HelperKernels::nothing() const { return {nothing_, 1, 1, 1, 1, 1, 1}; }

}  // namespace hotgraph::cuda
