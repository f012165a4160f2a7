#pragma once

#include <cstdint>
#include <memory>

#include "runtime/api/library.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/cuda/memory_kernels.hpp"

namespace hotgraph::cuda {

/// Small kernels of our own that run before or after a library's. All calls need the context current.
class HelperKernels {
 public:
  explicit HelperKernels(std::shared_ptr<Context> context);

  /// Enqueues `to = factor * from` on floats or doubles. They may be the same.
  void scale(CUstream stream, bool is_double, const void* from, void* to, std::size_t bytes,
             double factor) const;

  /// The same for the spectrum `fft.from` of a real signal. It also drops what such a spectrum cannot hold:
  /// NumPy ignores that part, and cuFFT's result would be undefined.
  void scale_spectrum(CUstream stream, const runtime::Fft& fft, void* to, double factor) const;

  [[nodiscard]] const MemoryKernels& memory_kernels() const { return memory_kernels_; }

  /// A kernel that does nothing.
  [[nodiscard]] CUDA_KERNEL_NODE_PARAMS nothing() const;

 private:
  [[nodiscard]] CUfunction function(const char* name) const;
  void launch(CUstream stream, const char* name, std::uint64_t threads, void** arguments) const;

  std::shared_ptr<Context> context_;
  std::shared_ptr<runtime::Module> module_;
  CUfunction nothing_;
  MemoryKernels memory_kernels_;
};

}  // namespace hotgraph::cuda
